//! What guards and branches have shown of nodes. A fact holds in the blocks that its own dominates.

use ciranda_vm::tier::{Known, Tag, Types};
use smallvec::SmallVec;

use super::{Builder, Value};
use crate::ir::{Block, Graph, Node, Op};

#[derive(Clone, Copy)]
enum Fact {
    Equals(i64),
    /// The node is a tag, and one of these.
    Within(Types),
}

/// The facts about one node.
#[derive(Default)]
pub(super) struct Facts(SmallVec<[(Fact, Block); 2]>);

impl Builder<'_, '_> {
    fn add_fact(&mut self, node: Node, fact: Fact, block: Block) {
        if self.facts.len() <= node.0 as usize {
            self.facts.resize_with(node.0 as usize + 1, Facts::default);
        }
        self.facts[node.0 as usize].0.push((fact, block));
    }

    fn facts_of(&self, node: Node) -> impl Iterator<Item = (Fact, Block)> {
        let facts = self.facts.get(node.0 as usize).into_iter().flat_map(|facts| &facts.0);
        facts.copied().filter(|&(_, block)| self.graph.dominates(block, self.state.block))
    }

    /// Says which tags a new node can be.
    pub fn limit_tag(&mut self, tag: Node, types: Types) {
        if self.graph.constant(tag).is_none() {
            self.limit_tag_from(tag, types, self.graph[tag].block);
        }
    }

    pub(super) fn limit_tag_from(&mut self, tag: Node, types: Types, block: Block) {
        if types != Types::ANY {
            self.add_fact(tag, Fact::Within(types), block);
        }
    }

    /// Records that `condition` is `truth` from `block` on.
    pub(super) fn learn(&mut self, condition: Node, truth: bool, block: Block) {
        self.add_fact(condition, Fact::Equals(truth.into()), block);
        let inputs = self.graph[condition].inputs.clone();
        match self.graph[condition].op {
            Op::Not => self.learn(inputs[0], !truth, block),
            Op::Both if truth => inputs.into_iter().for_each(|it| self.learn(it, true, block)),
            Op::HasType(types) => {
                let all = Types::range(Tag::Nil, Tag::Proto);
                self.add_fact(
                    inputs[0],
                    Fact::Within(if truth { types } else { all - types }),
                    block,
                );
            }
            Op::Equal if truth => {
                if let Some(word) = self.graph.constant(inputs[1]) {
                    self.add_fact(inputs[0], Fact::Equals(word), block);
                }
            }
            _ => {}
        }
    }

    /// The word that `node` is known to be.
    pub fn word_of(&mut self, node: Node) -> Option<i64> {
        let equality =
            |(fact, block)| if let Fact::Equals(word) = fact { Some((word, block)) } else { None };
        let (word, block) = match self.graph.constant(node) {
            Some(word) => (word, Graph::ENTRY),
            None => self.facts_of(node).find_map(equality)?,
        };
        self.floor = self.floor.max(block);
        Some(word)
    }

    /// The tags that `tag` can be, and the block from which that is known.
    pub(super) fn tags_of(&self, tag: Node) -> (Types, Block) {
        if let Some(number) = self.graph.constant(tag) {
            return (Types::numbered(number), Graph::ENTRY);
        }
        let mut found = (Types::ANY | Tag::DeadKey.into(), Graph::ENTRY);
        for (fact, block) in self.facts_of(tag) {
            if let Fact::Within(types) = fact
                && !found.0.is_within(types)
            {
                // A guard that has left its loop may contradict a branch inside it. That path is never
                // taken, so any types will do for it, as long as there are some.
                let both = if found.0.meets(types & Types::ANY) { found.0 & types } else { types };
                found = (both, found.1.max(block));
            }
        }
        found
    }

    /// The types that `value` can have, for a choice that nothing unsafe relies on.
    pub fn peek_types(&self, value: Value) -> Types {
        self.tags_of(value.tag).0 - Tag::DeadKey.into()
    }

    /// The types that `value` can have.
    pub fn types(&mut self, value: Value) -> Types {
        let (types, block) = self.tags_of(value.tag);
        self.floor = self.floor.max(block);
        types - Tag::DeadKey.into()
    }

    /// What `value` is, if that is known. Code that uses this relies on nothing but the constant.
    pub fn known(&self, value: Value) -> Option<Known> {
        let tag = self.peek_types(value).only()?;
        if tag <= Tag::True {
            return Known::scalar(tag, 0);
        }
        let equality = |(fact, _)| if let Fact::Equals(word) = fact { Some(word) } else { None };
        let bits = self
            .graph
            .constant(value.bits)
            .or_else(|| self.facts_of(value.bits).find_map(equality))? as u64;
        Known::scalar(tag, bits)
            .or_else(|| self.objects.get(&bits).copied().filter(|it| it.tag() == tag))
    }
}
