//! The arithmetic, bitwise and unary operators.

use ciranda_bytecode::{Operand as Input, Reg as Register, UnaryOp};
use ciranda_number::ArithOp;
use ciranda_vm::Event;
use ciranda_vm::tier::{Feedback, Tag, layout};

use super::{Flow, Writer, at};
use crate::ir::{Op, Width};
use crate::machine::{Condition, Machine, Operand, Reg};

impl<M: Machine> Writer<'_, '_, M> {
    pub(super) fn arith(
        &mut self,
        op: ArithOp,
        dst: Register,
        inputs: [Input; 2],
        feedback: Feedback,
    ) -> Option<Flow> {
        let (for_ints, for_floats) = match op {
            ArithOp::Add => (Some(Op::Add), Some(Op::FloatAdd)),
            ArithOp::Sub => (Some(Op::Subtract), Some(Op::FloatSubtract)),
            ArithOp::Mul => (Some(Op::Multiply), Some(Op::FloatMultiply)),
            ArithOp::Div => (None, Some(Op::FloatDivide)),
            ArithOp::BitAnd => (Some(Op::And), None),
            ArithOp::BitOr => (Some(Op::Or), None),
            ArithOp::BitXor => (Some(Op::Xor), None),
            _ => return None,
        };
        let is_number = |tag: &Tag| matches!(tag, Tag::Int | Tag::Float);
        (!feedback.is_varied() && feedback.types.iter().all(is_number)).then_some(())?;
        if let (Some(op), [Tag::Int, Tag::Int]) = (for_ints, feedback.types) {
            let right = self.load_ints(inputs);
            self.forget_held_register();
            self.machine.word_op(op, Self::BITS, Self::A, right);
            return Some(self.give(dst, Self::loaded(Some(Tag::Int))));
        }
        let op = for_floats?;
        let [left, right] = self.load_floats(inputs, feedback.types);
        self.machine.float_op(op, left, left, Operand::Reg(right));
        self.forget_held_register();
        self.machine.copy(Self::BITS, left);
        Some(self.give(dst, Self::loaded(Some(Tag::Float))))
    }

    /// Puts the first of two integers in `A`, and returns the second.
    pub(super) fn load_ints(&mut self, [left, right]: [Input; 2]) -> Operand {
        self.load_as(Self::A, left, Tag::Int);
        if let Some(constant) = self.constant(right) {
            return Operand::Constant(constant.bits() as i64);
        }
        self.load_as(Self::B, right, Tag::Int);
        Operand::Reg(Self::B)
    }

    /// Two numbers of these types, as floats.
    pub(super) fn load_floats(&mut self, inputs: [Input; 2], types: [Tag; 2]) -> [Reg; 2] {
        [0, 1].map(|side| {
            let float = Reg::float(side as u8);
            if types[side] == Tag::Float {
                self.load_as(float, inputs[side], Tag::Float);
            } else {
                self.load_as(Self::A, inputs[side], Tag::Int);
                self.machine.unary_op(Op::ToFloat, float, Self::A);
            }
            float
        })
    }

    pub(super) fn unary(
        &mut self,
        op: UnaryOp,
        dst: Register,
        src: Register,
        feedback: Feedback,
    ) -> Option<Flow> {
        match (op, feedback.types[0]) {
            (UnaryOp::Not, _) => {
                let if_false = self.label();
                self.compare_tag(src, Tag::False);
                self.machine.jump_if(Condition::Above, if_false);
                return Some(self.give_boolean(dst, if_false));
            }
            (UnaryOp::Length, Tag::Table) => {
                self.load_table(src.into());
                self.expect_plain(Event::Len);
                self.load_obvious_border();
            }
            (UnaryOp::Length, Tag::ShortStr | Tag::LongStr) => {
                self.load_string(Self::A, src);
                self.forget_held_register();
                self.machine.load(Width::Single, Self::BITS, at(Self::A, layout::STRING_LENGTH));
            }
            _ => return None,
        }
        Some(self.give(dst, Self::loaded(Some(Tag::Int))))
    }
}
