//! Comparisons, and the jumps that depend on them.

use ciranda_bytecode::{CompareOp, Instruction, Operand, Pc};
use ciranda_vm::Event;
use ciranda_vm::tier::{Helper, Met, Tag, Types};

use super::calls::Wanted;
use crate::build::{Builder, Chance, Ended, Value};
use crate::ir::{Node, Op};

impl Builder<'_, '_> {
    pub(super) fn compare(&mut self, op: CompareOp, lhs: Operand, rhs: Operand) -> Option<Ended> {
        let (values, seen) = ([self.operand(lhs), self.operand(rhs)], self.seen.clone());
        let types = [0, 1].map(|side| self.likely(values[side], seen.inputs[side]));
        if op == CompareOp::Equal {
            return self.equal(values, types);
        }
        let is_strict = op == CompareOp::Less;
        if (types[0] | types[1]).is_within(Types::NUMBER) && !seen.has(Met::NEGATIVE) {
            self.expect(values[0], types[0])?;
            self.expect(values[1], types[1])?;
            return self.with_order(op, values, Self::answer);
        }
        if seen.has(Met::HANDLER) || (types[0] | types[1]).meets(Types::TABLE) {
            return self.overloaded(
                if is_strict { Event::Lt } else { Event::Le },
                values,
                Wanted::Condition,
            );
        }
        let is_strict = self.word(is_strict.into());
        self.answer_by_helper(Helper::Less, &[is_strict], values)
    }

    /// Has `then` go on with how two numbers compare.
    pub(super) fn with_order(
        &mut self,
        op: CompareOp,
        [left, right]: [Value; 2],
        mut then: impl FnMut(&mut Self, Node) -> Option<Ended>,
    ) -> Option<Ended> {
        let are_ints = self.both_are(left, right, Types::INT);
        self.when(are_ints, Chance::Even, |builder| {
            let truth = match op {
                CompareOp::Equal => builder.pure(Op::Equal, &[left.bits, right.bits]),
                CompareOp::Less => builder.pure(Op::Less, &[left.bits, right.bits]),
                CompareOp::LessEqual => {
                    let is_greater = builder.pure(Op::Less, &[right.bits, left.bits]);
                    builder.not(is_greater)
                }
            };
            then(builder, truth)
        })?;
        let floats = [self.exact_float(left)?, self.exact_float(right)?];
        let op = match op {
            CompareOp::Equal => Op::FloatEqual,
            CompareOp::Less => Op::FloatLess,
            CompareOp::LessEqual => Op::FloatLessEqual,
        };
        let truth = self.pure(op, &floats);
        then(self, truth)
    }

    /// A number as a float, with a guard that it loses nothing.
    fn exact_float(&mut self, number: Value) -> Option<Node> {
        let is_float = self.has_type(number, Types::FLOAT);
        if self.graph.constant(is_float) != Some(1) {
            let is_small = self.fits_float(number.bits);
            let is_exact = if self.graph.constant(is_float).is_some() {
                is_small
            } else {
                self.pure(Op::Either, &[is_float, is_small])
            };
            self.guard(is_exact)?;
        }
        Some(self.float_of(number))
    }

    /// Ends the comparison, whose answer is `truth`.
    pub(super) fn answer(&mut self, truth: Node) -> Option<Ended> {
        match self.activation().function.instruction(self.pc()) {
            Instruction::JumpCompare { expect, target, .. } => self.branch(truth, expect, target),
            Instruction::Compare { dst, expect, .. } => {
                let truth = if expect { truth } else { self.not(truth) };
                let truth = self.boolean(truth);
                self.give(dst, truth)
            }
            _ => unreachable!("only a comparison has an answer"),
        }
    }

    /// As [`Builder::answer`], after an effect.
    pub(super) fn answer_unguarded(&mut self, truth: Node) -> Option<Ended> {
        let Instruction::JumpCompare { expect, target, .. } =
            self.activation().function.instruction(self.pc())
        else {
            return self.answer(truth);
        };
        let jumps = if expect { truth } else { self.not(truth) };
        self.when(jumps, Chance::Even, |builder| builder.go_to(target))?;
        self.go_on()
    }

    fn answer_with(&mut self, truth: bool) -> Option<Ended> {
        let truth = self.word(truth.into());
        self.answer(truth)
    }

    /// Ends the comparison with false unless `condition` is true.
    fn require(&mut self, condition: Node) -> Option<()> {
        let function = std::rc::Rc::clone(&self.activation().function);
        let Instruction::JumpCompare { expect, target, .. } = function.instruction(self.pc())
        else {
            return self.unless(condition, Chance::Even, |builder| builder.answer_with(false));
        };
        let (next, fails) = (Pc(self.pc().0 + 1), self.not(condition));
        let (if_false, if_true) = if expect { (next, target) } else { (target, next) };
        // Later tests may yet fail, so that the other side has never run says nothing of this one.
        self.jump_if(fails, if_false, if function.has_run(if_true) { if_true } else { if_false })
    }

    fn answer_by_helper(
        &mut self,
        helper: Helper,
        first: &[Node],
        mut values: [Value; 2],
    ) -> Option<Ended> {
        if self.seen.has(Met::UNUSUAL | Met::HANDLER) {
            return self.interpret();
        }
        self.make_all(&mut values);
        self.gains(-1.0);
        let inputs: Vec<_> =
            first.iter().copied().chain(values.iter().flat_map(|it| [it.tag, it.bits])).collect();
        let result = self.act(Op::Query(helper), &inputs);
        let has_declined = self.has_declined(result);
        self.guard_not(has_declined)?;
        let truth = self.with(Op::Equal, result, 1);
        self.answer(truth)
    }

    fn equal(&mut self, mut values: [Value; 2], mut likely: [Types; 2]) -> Option<Ended> {
        // An `__eq` gets its operands in order, but the tests before that may take them either way.
        let operands = values;
        if self.known(values[0]).is_some() {
            values.reverse();
            likely.reverse();
        }
        let [left, right] = values;
        let [left_types, right_types] = values.map(|it| self.types(it));
        let widen =
            |types: Types| if types.meets(Types::NUMBER) { types | Types::NUMBER } else { types };
        if !widen(left_types).meets(right_types) {
            return self.answer_with(false);
        }
        if let Some(tag) = right_types.only().filter(|&tag| tag <= Tag::True) {
            let truth = self.has_type(left, tag.into());
            return self.answer(truth);
        }
        if let Some(truth) = self.compared_type_name(left, right) {
            return self.answer(truth);
        }
        if right_types == Tag::ShortStr.into() {
            let (is_same, is_string) =
                (self.pure(Op::Equal, &[left.bits, right.bits]), self.has_type(left, right_types));
            return self.answer_both(is_same, is_string, likely[0] == right_types);
        }
        if (likely[0] | likely[1]).is_within(Types::NUMBER) {
            self.expect(left, likely[0])?;
            self.expect(right, likely[1])?;
            return self.with_order(CompareOp::Equal, values, Self::answer);
        }
        // Two values of these types are equal only if their tags and payloads are.
        let simple = Types::ANY - Types::FLOAT - Tag::LongStr.into() - Tag::Userdata.into();
        if !(likely[0] | likely[1]).is_within(simple) {
            return self.answer_by_helper(Helper::Equal, &[], values);
        }
        for (value, types) in values.into_iter().zip(likely) {
            self.expect(value, if types.only().is_some() { types } else { simple })?;
        }
        self.equal_parts(operands)
    }

    /// Ends the comparison, which is true if both conditions are. The second may be expected to be.
    fn answer_both(&mut self, first: Node, second: Node, expects_second: bool) -> Option<Ended> {
        if expects_second {
            self.guard(second)?;
            return self.answer(first);
        }
        self.require(first)?;
        self.answer(second)
    }

    fn equal_parts(&mut self, mut values: [Value; 2]) -> Option<Ended> {
        if values[0] == values[1] {
            return self.answer_with(true);
        }
        let tags = values.map(|it| self.tag_of(it));
        let is_same_tag = self.pure(Op::Equal, &tags);
        self.require(is_same_tag)?;
        let shared = self.types(values[0]) & self.types(values[1]);
        if shared.meets(Types::EMPTY) {
            let is_empty = self.has_type(values[0], Types::EMPTY);
            self.when(is_empty, Chance::Even, |builder| builder.answer_with(true))?;
        }
        let may_be_same = values.iter().all(|&it| self.unmade(it).is_none());
        let is_same = if may_be_same {
            self.pure(Op::Equal, &values.map(|it| it.bits))
        } else {
            self.word(0)
        };
        if !shared.meets(Types::TABLE) {
            return self.answer(is_same);
        }
        self.when(is_same, Chance::Even, |builder| builder.answer_with(true))?;
        let is_table = self.has_type(values[0], Types::TABLE);
        if !self.seen.has(Met::TWO_OBJECTS) {
            self.guard_not(is_table)?;
        }
        self.require(is_table)?;
        if self.seen.has(Met::HANDLER) {
            return self.overloaded(Event::Eq, values, Wanted::Condition);
        }
        self.make_all(&mut values);
        for value in values {
            let table = self.expect(value, Types::TABLE)?;
            self.expect_no_handler(table, Event::Eq)?;
        }
        self.answer_with(false)
    }
}
