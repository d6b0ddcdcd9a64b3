//! Adding nodes: folding them, sharing equal ones, and moving them out of loops.

use ciranda_vm::tier::{ExitKind, Known, Tag, Types};

use super::memory::Version;
use super::{Builder, State, Value};
use crate::ir::{Block, Effect, Ending, Graph, Inputs, Kind, Node, Op, Width};

/// How often one side of a branch is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum Chance {
    Rare,
    Unlikely,
    Even,
    Usual,
}

impl Builder<'_, '_> {
    pub fn word(&mut self, word: i64) -> Node {
        *self
            .constants
            .entry(word)
            .or_insert_with(|| self.graph.add_node(Graph::ENTRY, Op::Constant(word), &[]))
    }

    pub fn float_word(&mut self, float: f64) -> Node {
        self.word(float.to_bits() as i64)
    }

    /// A constant as a value.
    pub fn constant(&mut self, known: Known) -> Value {
        self.vm.uses(known);
        if known.tag() > Tag::Float {
            self.objects.insert(known.bits(), known);
        }
        let bits = self.word(known.bits() as i64);
        self.typed(known.tag(), bits)
    }

    pub fn nil(&mut self) -> Value {
        self.constant(Known::NIL)
    }

    /// A value with a constant tag. A pointer must be valid wherever its node is defined.
    pub fn typed(&mut self, tag: Tag, bits: Node) -> Value {
        Value { tag: self.word(tag as i64), bits }
    }

    pub fn int(&mut self, int: i64) -> Value {
        let bits = self.word(int);
        self.typed(Tag::Int, bits)
    }

    pub fn boolean(&mut self, truth: Node) -> Value {
        let tag = self.offset(truth, Tag::False as i64);
        self.limit_tag(tag, Types::BOOLEAN);
        Value { tag, bits: self.word(0) }
    }

    pub fn offset(&mut self, node: Node, by: i64) -> Node {
        self.with(Op::Add, node, by)
    }

    /// An operation whose second input is a constant.
    pub fn with(&mut self, op: Op, node: Node, word: i64) -> Node {
        let word = self.word(word);
        self.pure(op, &[node, word])
    }

    pub fn not(&mut self, condition: Node) -> Node {
        self.pure(Op::Not, &[condition])
    }

    pub fn select(&mut self, condition: Node, yes: Node, no: Node, kind: Kind) -> Node {
        match self.word_of(condition) {
            Some(truth) => {
                if truth != 0 {
                    yes
                } else {
                    no
                }
            }
            None if yes == no => yes,
            None => {
                let node = self.pure(Op::Select, &[condition, yes, no]);
                self.graph[node].kind = kind;
                node
            }
        }
    }

    /// Whether `value` has one of `types`.
    pub fn has_type(&mut self, value: Value, types: Types) -> Node {
        let (known, block) = self.tags_of(value.tag);
        // Only the tag that a helper returns can say that it has declined.
        let known =
            if types.meets(Tag::DeadKey.into()) { known } else { known - Tag::DeadKey.into() };
        if known.is_within(types) || !known.meets(types) {
            self.floor = self.floor.max(block);
            return self.word(known.meets(types).into());
        }
        // The tag of a boolean that was computed is a flag and a constant.
        if let (Op::Add, Types::BOOLEAN) = (self.graph[value.tag].op, known) {
            let flag = self.graph[value.tag].inputs[0];
            return if types.meets(Tag::True.into()) { flag } else { self.not(flag) };
        }
        self.pure(Op::HasType(types), &[value.tag])
    }

    pub fn is_truthy(&mut self, value: Value) -> Node {
        let is_falsy = self.has_type(value, Types::FALSY);
        self.not(is_falsy)
    }

    /// An operation with no effect.
    pub fn pure(&mut self, op: Op, inputs: &[Node]) -> Node {
        self.simplified(op, inputs).unwrap_or_else(|| self.share(op, inputs, Version::NONE))
    }

    fn simplified(&mut self, op: Op, inputs: &[Node]) -> Option<Node> {
        let constants: Option<smallvec::SmallVec<[_; 3]>> =
            inputs.iter().map(|&it| self.graph.constant(it)).collect();
        if let Some(word) = constants.and_then(|words| op.fold(&words)) {
            return Some(self.word(word));
        }
        let (&first, second) =
            (inputs.first()?, inputs.get(1).and_then(|&it| self.graph.constant(it)));
        let inner = &self.graph[first];
        Some(match (op, second) {
            (Op::Not, _) if inner.op == Op::Not => inner.inputs[0],
            (
                Op::Add | Op::Or | Op::Xor | Op::ShiftLeft | Op::ShiftRight | Op::ShiftRightSigned,
                Some(0),
            ) => first,
            (Op::Multiply | Op::Divide, Some(1)) => first,
            (Op::Subtract, Some(word)) => self.offset(first, word.wrapping_neg()),
            (Op::Multiply, Some(word)) if word.count_ones() == 1 => {
                self.with(Op::ShiftLeft, first, word.trailing_zeros().into())
            }
            (Op::Add, Some(word))
                if inner.op == Op::Add && self.graph[inner.inputs[0]].kind == Kind::Word =>
            {
                let (start, earlier) = (inner.inputs[0], self.graph.constant(inner.inputs[1])?);
                self.offset(start, earlier.wrapping_add(word))
            }
            (Op::Add | Op::Multiply | Op::And | Op::Equal, None)
                if self.graph.constant(first).is_some() =>
            {
                self.pure(op, &[inputs[1], first])
            }
            (Op::Both, Some(truth)) => inputs[usize::from(truth == 0)],
            (Op::Both, None) => inputs[usize::from(self.graph.constant(first)? != 0)],
            (Op::Equal, _) if first == inputs[1] => self.word(1),
            (Op::Equal, Some(word)) => {
                let known = self.word_of(first)?;
                self.word((known == word).into())
            }
            _ => return None,
        })
    }

    /// An equal node that is already available, or else a new one as far out of loops as it can go.
    pub(super) fn share(&mut self, op: Op, inputs: &[Node], version: Version) -> Node {
        let key = (op, Inputs::from_slice(inputs), version);
        let is_available =
            |node: &&Node| self.graph.dominates(self.graph[**node].block, self.state.block);
        if let Some(&node) =
            self.shared.get(&key).and_then(|nodes| nodes.iter().rfind(is_available))
        {
            return node;
        }
        let mut needs = self.latest_block(inputs).max(self.versions[version.0 as usize]);
        if op.effect() == Effect::Reads {
            needs = needs.max(self.floor);
        }
        let block =
            self.outermost_loop_after(needs).map_or(self.state.block, |open| open.preheader);
        let node = self.graph.add_node(block, op, inputs);
        self.shared.entry(key).or_default().push(node);
        node
    }

    fn latest_block(&self, nodes: &[Node]) -> Block {
        nodes.iter().map(|&node| self.graph[node].block).max().unwrap_or(Graph::ENTRY)
    }

    /// The outermost loop that starts after `block`, and that code may be moved out of.
    fn outermost_loop_after(&self, block: Block) -> Option<&super::OpenLoop> {
        let block = block.max(self.ceilings[self.state.block.0 as usize]);
        let movable =
            self.loops.iter().rev().take_while(|open| open.header > block && open.is_movable);
        movable.last().filter(|_| !self.graph[self.state.block].is_cold)
    }

    /// A node that stays where it is.
    pub fn act(&mut self, op: Op, inputs: &[Node]) -> Node {
        self.graph.add_node(self.state.block, op, inputs)
    }

    /// A node whose effect must not be repeated.
    pub fn effect(&mut self, op: Op, inputs: &[Node]) -> Node {
        self.state.snapshot = None;
        self.act(op, inputs)
    }

    pub fn end<T>(&mut self, ending: Ending) -> Option<T> {
        self.graph[self.state.block].ending = ending;
        None
    }

    /// What `condition` is known to be.
    fn truth_of(&mut self, condition: Node) -> Option<bool> {
        let negated =
            (self.graph[condition].op == Op::Not).then(|| self.graph[condition].inputs[0]);
        let opposite = negated.and_then(|inner| self.word_of(inner)).map(|word| word == 0);
        opposite.or_else(|| self.word_of(condition).map(|word| word != 0))
    }

    /// Exits unless `condition` is true.
    pub fn guard(&mut self, condition: Node) -> Option<()> {
        if let Some(truth) = self.truth_of(condition) {
            return if truth { Some(()) } else { self.leave(ExitKind::Guard) };
        }
        let outer = self.outermost_loop_after(self.graph[condition].block.max(self.floor));
        let (block, exit) = match outer.filter(|_| !self.request.caution.keeps_guards_in_loops) {
            Some(&super::OpenLoop { preheader, snapshot, .. }) => {
                (preheader, self.exit_at(snapshot, ExitKind::GuardBeforeLoop))
            }
            None => (self.state.block, self.exit(ExitKind::Guard)),
        };
        self.graph.add_node(block, Op::Guard(exit), &[condition]);
        self.learn(condition, true, block);
        self.floor = self.floor.max(block);
        Some(())
    }

    pub fn guard_not(&mut self, condition: Node) -> Option<()> {
        let opposite = self.not(condition);
        self.guard(opposite)
    }

    pub fn guard_equal(&mut self, node: Node, word: i64) -> Option<()> {
        let is_equal = self.with(Op::Equal, node, word);
        self.guard(is_equal)
    }

    /// Exits unless `value` has one of `types`, and returns its payload.
    pub fn expect(&mut self, value: Value, types: Types) -> Option<Node> {
        let has_type = self.has_type(value, types);
        self.guard(has_type)?;
        if types == Types::FLOAT && matches!(self.graph[value.bits].op, Op::Load(Width::Word, _)) {
            self.graph[value.bits].kind = Kind::Float;
        }
        Some(value.bits)
    }

    /// Has `side` go on where `condition` is true. The builder goes on where it is not.
    pub fn when(
        &mut self,
        condition: Node,
        chance: Chance,
        side: impl FnOnce(&mut Self) -> Option<Ended>,
    ) -> Option<()> {
        match self.truth_of(condition) {
            Some(true) => return side(self).map(|ended| match ended {}),
            Some(false) => return Some(()),
            None => {}
        }
        let (from, floor, pc) = (self.state.block, self.floor, self.pc());
        let yes = self.add_block(from, chance == Chance::Rare);
        let no = self.add_block(from, chance == Chance::Usual);
        self.graph[yes].is_unlikely = chance == Chance::Unlikely;
        self.graph[from].ending = Ending::Branch(condition, yes, no);
        // What follows a test that a loop does not change is likely to be valid on one side only.
        if self.loops.last().is_some_and(|open| self.graph[condition].block < open.header) {
            (self.ceilings[yes.0 as usize], self.ceilings[no.0 as usize]) = (yes, no);
        }
        let (other, seen) =
            (State { block: no, ..self.state.clone() }, std::rc::Rc::clone(&self.seen));
        (self.state.block, self.floor) = (yes, yes);
        self.learn(condition, true, yes);
        side(self);
        (self.state, self.floor, self.seen) = (other, floor.max(no), seen);
        self.activation_mut().pc = pc;
        self.learn(condition, false, no);
        Some(())
    }

    pub fn unless(
        &mut self,
        condition: Node,
        chance: Chance,
        side: impl FnOnce(&mut Self) -> Option<Ended>,
    ) -> Option<()> {
        let opposite = self.not(condition);
        self.when(opposite, chance, side)
    }

    pub(super) fn add_block(&mut self, dominator: Block, is_cold: bool) -> Block {
        self.ceilings.push(self.ceilings[dominator.0 as usize]);
        self.graph.add_block(dominator, is_cold || self.graph[dominator].is_cold)
    }
}

/// The result of a method that always ends its block, so that it can only return `None`.
pub enum Ended {}
