//! Flags, which are computed afresh wherever something depends on them.

use ciranda_vm::tier::{Tag, Types};

use super::Lowering;
use super::values::Form;
use crate::ir::{Node, Op};
use crate::machine::{Condition, Label, Machine, Operand, Reg};

/// A flag whose inputs have their registers, so that its branches need not move anything.
pub(super) struct Test {
    predicate: Predicate,
    /// The answer for which the flag is true.
    answer: bool,
}

enum Predicate {
    Compare(Reg, Operand, Condition),
    CompareFloats(Op, Reg, Reg),
    HasBits(Reg, u8),
    HasType(Reg, Types),
    Both(Box<[Test; 2]>),
    /// The second if the first is true, and else the third.
    Select(Box<[Test; 3]>),
}

impl Test {
    fn negated(self) -> Test {
        Test { answer: !self.answer, ..self }
    }
}

impl<M: Machine> Lowering<'_, M> {
    /// Gets the inputs of a flag, or of a word that stands for true unless it is 0.
    pub(super) fn test(&mut self, node: Node) -> Test {
        let data = &self.graph[node];
        let predicate = match (data.op, &data.inputs[..]) {
            _ if Form::of(self.graph, node) != Form::Flag => {
                Predicate::Compare(self.word(node), Operand::Constant(0), Condition::NotEqual)
            }
            (Op::Not, &[inner]) => return self.test(inner).negated(),
            (Op::Both, &[a, b]) => Predicate::Both(Box::new([a, b].map(|it| self.test(it)))),
            (Op::Either, &[a, b]) => {
                let neither = Box::new([a, b].map(|it| self.test(it).negated()));
                return Test { predicate: Predicate::Both(neither), answer: false };
            }
            (Op::Select, &[a, b, c]) => {
                Predicate::Select(Box::new([a, b, c].map(|it| self.test(it))))
            }
            (Op::HasBits(mask), &[word]) => Predicate::HasBits(self.word(word), mask),
            (Op::HasType(types), &[tag]) => Predicate::HasType(self.word(tag), types),
            (Op::FloatEqual | Op::FloatLess | Op::FloatLessEqual, &[a, b]) => {
                Predicate::CompareFloats(data.op, self.input(a, true), self.input(b, true))
            }
            (op, &[a, b]) => {
                let (condition, mirrored) = match op {
                    Op::Less => (Condition::Less, Condition::Greater),
                    Op::Below => (Condition::Below, Condition::Above),
                    _ => (Condition::Equal, Condition::Equal),
                };
                let (a, b, condition) = match self.graph.constant(a) {
                    Some(_) => (b, a, mirrored),
                    None => (a, b, condition),
                };
                Predicate::Compare(self.word(a), self.operand(b, false), condition)
            }
            (op, _) => unreachable!("{op:?} gives no flag"),
        };
        Test { predicate, answer: true }
    }

    /// Sets the processor's flags and returns the condition for true, unless it takes branches.
    fn set_flags(&mut self, test: &Test) -> Option<Condition> {
        let condition = match test.predicate {
            Predicate::Compare(a, b, condition) => {
                self.machine.compare(a, b);
                condition
            }
            Predicate::CompareFloats(op, a, b) => self.machine.compare_floats(op, a, b),
            Predicate::HasBits(word, mask) => {
                self.machine.test(word, Operand::Constant(mask.into()));
                Condition::NotEqual
            }
            Predicate::HasType(tag, types) => self.compare_tag(tag, types),
            Predicate::Both(_) | Predicate::Select(_) => return None,
        };
        Some(condition.being(test.answer))
    }

    fn compare_tag(&mut self, tag: Reg, types: Types) -> Condition {
        let ends = types.tags().next().zip(types.tags().next_back());
        let range = ends.filter(|&(first, last)| Types::range(first, last) == types);
        let (register, limit, condition) = match (range, (Types::ANY - types).only()) {
            (Some((first, last)), _) if first == last => (tag, first as i64, Condition::Equal),
            (_, Some(missing)) => (tag, missing as i64, Condition::NotEqual),
            (Some((Tag::Nil, last)), _) => (tag, last as i64, Condition::NotAbove),
            (Some((first, last)), _) => {
                self.machine.word_op(Op::Add, M::SCRATCH, tag, Operand::Constant(-(first as i64)));
                (M::SCRATCH, last as i64 - first as i64, Condition::NotAbove)
            }
            (None, None) => return self.machine.test_bit(types.bits(), tag),
        };
        self.machine.compare(register, Operand::Constant(limit));
        condition
    }

    /// Jumps to `target` if the flag is `truth`.
    pub(super) fn jump_if(&mut self, test: &Test, truth: bool, target: Label) {
        if let Some(condition) = self.set_flags(test) {
            return self.machine.jump_if(condition.being(truth), target);
        }
        let (truth, done) = (truth == test.answer, self.label());
        match &test.predicate {
            Predicate::Both(parts) => {
                self.jump_if(&parts[0], false, if truth { done } else { target });
                self.jump_if(&parts[1], truth, target);
            }
            Predicate::Select(parts) => {
                let other = self.label();
                self.jump_if(&parts[0], false, other);
                self.jump_if(&parts[1], truth, target);
                self.machine.jump(done);
                self.bind(other);
                self.jump_if(&parts[2], truth, target);
            }
            _ => unreachable!("the others set the flags"),
        }
        self.bind(done);
    }

    /// Puts one of two inputs in `dst`, which may be the register of any input.
    pub(super) fn select(&mut self, test: &Test, dst: Reg, yes: Operand, no: Operand) {
        if let (Operand::Reg(yes), Operand::Reg(no)) = (yes, no)
            && let Some(condition) = self.set_flags(test)
        {
            return self.machine.select(condition, dst, yes, no);
        }
        let (other, done) = (self.label(), self.label());
        self.jump_if(test, false, other);
        self.machine.set(dst, yes);
        self.machine.jump(done);
        self.bind(other);
        self.machine.set(dst, no);
        self.bind(done);
    }

    /// A flag as 1 or 0.
    pub(super) fn flag_as_word(&mut self, flag: Node) -> Reg {
        let (test, dst) = (self.test(flag), self.temporary(false));
        match self.set_flags(&test) {
            Some(condition) => self.machine.set_if(condition, dst),
            None => self.select(&test, dst, Operand::Constant(1), Operand::Constant(0)),
        }
        dst
    }
}
