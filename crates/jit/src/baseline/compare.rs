//! Comparisons, and the jumps that depend on them or on the truth of a value.

use ciranda_bytecode::{CompareOp, Operand as Input, Pc, Reg as Register};
use ciranda_vm::Event;
use ciranda_vm::tier::{Feedback, Known, Tag};

use super::values::tag_at;
use super::{Flow, Writer};
use crate::ir::{Op, Width};
use crate::machine::{Condition, Label, Machine, Operand};

/// Where a comparison goes for each answer. One of the two labels is at its end.
#[derive(Clone, Copy)]
struct BranchTargets {
    if_true: Label,
    if_false: Label,
    /// The answer that does not go to its end.
    jumps_if: bool,
}

impl<M: Machine> Writer<'_, '_, M> {
    pub(super) fn jump_on_truth(
        &mut self,
        value: Register,
        expect: bool,
        target: Pc,
    ) -> Option<Flow> {
        self.compare_tag(value, Tag::False);
        self.go_to_if(Condition::Above.being(expect), target);
        Some(Flow::Next)
    }

    pub(super) fn jump_on_comparison(
        &mut self,
        op: CompareOp,
        inputs: [Input; 2],
        expect: bool,
        target: Pc,
        feedback: Feedback,
    ) -> Option<Flow> {
        let target = self.label_of(target);
        self.compare(op, inputs, feedback, expect, target).map(|()| Flow::Next)
    }

    pub(super) fn store_comparison(
        &mut self,
        op: CompareOp,
        dst: Register,
        inputs: [Input; 2],
        expect: bool,
        feedback: Feedback,
    ) -> Option<Flow> {
        let if_false = self.label();
        self.compare(op, inputs, feedback, !expect, if_false)?;
        Some(self.give_boolean(dst, if_false))
    }

    /// Gives true from here, and false from a label.
    pub(super) fn give_boolean(&mut self, dst: Register, if_false: Label) -> Flow {
        let done = self.label();
        self.forget_held_register();
        self.machine.constant(Self::TAG, Tag::True as i64);
        self.machine.jump(done);
        self.bind(if_false);
        self.machine.constant(Self::TAG, Tag::False as i64);
        self.bind(done);
        self.give(dst, Self::loaded(None))
    }

    /// Jumps to `target` if the answer is `jumps_if`.
    fn compare(
        &mut self,
        op: CompareOp,
        inputs: [Input; 2],
        feedback: Feedback,
        jumps_if: bool,
        target: Label,
    ) -> Option<()> {
        let end = self.label();
        let (if_true, if_false) = if jumps_if { (target, end) } else { (end, target) };
        let (targets, is_strict) =
            (BranchTargets { if_true, if_false, jumps_if }, op == CompareOp::Less);
        let condition = match (op, feedback.types) {
            (CompareOp::Equal, _) => self.equal(inputs, feedback, targets)?,
            _ if feedback.is_varied() => return None,
            (_, [Tag::Int, Tag::Int]) => {
                let right = self.load_ints(inputs);
                self.machine.compare(Self::A, right);
                if is_strict { Condition::Less } else { Condition::NotGreater }
            }
            (_, types @ [Tag::Float, Tag::Float]) => {
                let [left, right] = self.load_floats(inputs, types);
                let op = if is_strict { Op::FloatLess } else { Op::FloatLessEqual };
                self.machine.compare_floats(op, left, right)
            }
            _ => return None,
        };
        self.machine.jump_if(condition.being(targets.jumps_if), target);
        self.bind(end);
        Some(())
    }

    /// Returns the condition for true, in the cases that have not jumped.
    fn equal(
        &mut self,
        inputs: [Input; 2],
        feedback: Feedback,
        targets: BranchTargets,
    ) -> Option<Condition> {
        match inputs {
            [Input::Reg(register), Input::Const(index)]
            | [Input::Const(index), Input::Reg(register)] => {
                self.equal_constant(register, self.proto.constant(index), targets)?;
            }
            [Input::Reg(_), Input::Reg(_)]
                if feedback.types == [Tag::Int; 2] && !feedback.is_varied() =>
            {
                let right = self.load_ints(inputs);
                self.machine.compare(Self::A, right);
            }
            [Input::Reg(left), Input::Reg(right)] => self.equal_values([left, right], targets),
            [Input::Const(_), Input::Const(_)] => return None,
        }
        Some(Condition::Equal)
    }

    fn equal_constant(
        &mut self,
        register: Register,
        constant: Known,
        targets: BranchTargets,
    ) -> Option<()> {
        let bits = Operand::Constant(constant.bits() as i64);
        match constant.tag() {
            tag @ (Tag::Nil | Tag::False | Tag::True) => self.compare_tag(register, tag),
            Tag::ShortStr => {
                self.machine.set(Self::B, bits);
                self.load_bits(Self::A, register);
                self.machine.compare(Self::A, Operand::Reg(Self::B));
                self.machine.jump_if(Condition::NotEqual, targets.if_false);
                self.compare_tag(register, Tag::ShortStr);
            }
            Tag::Int => {
                self.compare_tag(register, Tag::Int);
                self.rarely(Condition::NotEqual, move |writer| {
                    writer.compare_tag(register, Tag::Float);
                    writer.fail_if(Condition::Equal);
                    writer.machine.jump(targets.if_false);
                });
                self.load_bits(Self::A, register);
                self.machine.compare(Self::A, bits);
            }
            _ => return None,
        }
        Some(())
    }

    /// Short strings are compared in line, and the rest out of the way.
    fn equal_values(&mut self, [left, right]: [Register; 2], targets: BranchTargets) {
        let (BranchTargets { if_true, if_false, .. }, tag) = (targets, Self::C);
        self.machine.load(Width::Byte, tag, tag_at(Self::slot(left)));
        self.machine.load(Width::Byte, Self::D, tag_at(Self::slot(right)));
        self.machine.compare(tag, Operand::Reg(Self::D));
        self.rarely(Condition::NotEqual, move |writer| {
            for tag in [tag, Self::D] {
                writer.machine.compare(tag, Operand::Constant(Tag::Float as i64));
                writer.fail_if(Condition::Equal);
            }
            writer.machine.jump(if_false);
        });
        self.load_bits(Self::A, left);
        self.load_bits(Self::B, right);
        self.machine.compare(tag, Operand::Constant(Tag::ShortStr as i64));
        self.rarely(Condition::NotEqual, move |writer| {
            writer.machine.compare(tag, Operand::Constant(Tag::True as i64));
            writer.machine.jump_if(Condition::NotAbove, if_true);
            writer.machine.compare(tag, Operand::Constant(Tag::Float as i64));
            writer.fail_if(Condition::Equal);
            writer.machine.compare(Self::A, Operand::Reg(Self::B));
            writer.machine.jump_if(Condition::Equal, if_true);
            writer.machine.compare(tag, Operand::Constant(Tag::ShortStr as i64));
            writer.machine.jump_if(Condition::Below, if_false);
            writer.machine.compare(tag, Operand::Constant(Tag::Table as i64));
            writer.fail_if(Condition::NotEqual);
            writer.expect_plain(Event::Eq);
            writer.machine.copy(Self::A, Self::B);
            writer.expect_plain(Event::Eq);
            writer.machine.jump(if_false);
        });
        self.machine.compare(Self::A, Operand::Reg(Self::B));
    }
}
