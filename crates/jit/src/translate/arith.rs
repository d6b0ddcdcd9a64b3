//! The arithmetic, bitwise and unary operators.

use ciranda_bytecode::{Operand, Reg, UnaryOp};
use ciranda_number::{ArithOp, Number};
use ciranda_vm::Event;
use ciranda_vm::limits::EXACT_FLOATS;
use ciranda_vm::tier::{DECLINED, Helper, Known, Met, OPERATORS, Tag, Types, layout};

use super::calls::Wanted;
use crate::build::{Area, Builder, Chance, Ended, Value};
use crate::ir::{Kind, Node, Op, Width};

/// Every float below this magnitude fits an integer once it is rounded.
const SAFE_FLOATS: f64 = (1u64 << 62) as f64;

impl Builder<'_, '_> {
    pub(super) fn arith(
        &mut self,
        op: ArithOp,
        dst: Reg,
        lhs: Operand,
        rhs: Operand,
    ) -> Option<Ended> {
        let (left, right, seen) = (self.operand(lhs), self.operand(rhs), self.seen.clone());
        let [left_types, right_types] = [left, right].map(|it| self.peek_types(it));
        let may_be_numbers = left_types.meets(Types::NUMBER) && right_types.meets(Types::NUMBER);
        if (left_types | right_types).is_within(Types::NUMBER)
            || may_be_numbers && !seen.has(Met::HANDLER)
        {
            return self.arith_on_numbers(op, dst, left, right);
        }
        if may_be_numbers && !seen.found.is_empty() {
            let are_numbers = self.both_are(left, right, Types::NUMBER);
            self.when(are_numbers, Chance::Even, |builder| {
                builder.arith_on_numbers(op, dst, left, right)
            })?;
        }
        self.overloaded(op.into(), [left, right], Wanted::Store(dst))
    }

    pub(super) fn both_are(&mut self, left: Value, right: Value, types: Types) -> Node {
        let conditions = [left, right].map(|it| self.has_type(it, types));
        self.pure(Op::Both, &conditions)
    }

    /// Guards that `value` is a number of a type that has been seen, and returns those types.
    pub(super) fn expect_number(&mut self, value: Value, seen: Types) -> Option<Types> {
        let types = Some(self.likely(value, seen & Types::NUMBER) & Types::NUMBER)
            .filter(|it| !it.is_empty());
        self.expect(value, types.unwrap_or(Types::NUMBER))?;
        types
    }

    /// A number as a float.
    pub(super) fn float_of(&mut self, number: Value) -> Node {
        let is_int = self.has_type(number, Types::INT);
        if self.graph.constant(is_int) == Some(0) {
            return number.bits;
        }
        let converted = self.pure(Op::ToFloat, &[number.bits]);
        self.select(is_int, converted, number.bits, Kind::Float)
    }

    /// A float that has no fraction as an integer, with a guard that it is not huge.
    pub(super) fn int_of_whole(&mut self, whole: Node) -> Option<Node> {
        let (magnitude, limit) = (self.pure(Op::FloatAbs, &[whole]), self.float_word(SAFE_FLOATS));
        let fits = self.pure(Op::FloatLess, &[magnitude, limit]);
        self.guard(fits)?;
        Some(self.pure(Op::ToInt, &[whole]))
    }

    /// Whether an integer is in the range where floats have no gaps.
    pub(super) fn fits_float(&mut self, int: Node) -> Node {
        let shifted = self.offset(int, EXACT_FLOATS as i64);
        self.with(Op::Below, shifted, 2 * EXACT_FLOATS as i64 + 1)
    }

    /// A number as an integer, with a guard that it is whole and not huge.
    pub(super) fn whole_number(&mut self, number: Value) -> Option<Value> {
        let is_int = self.has_type(number, Types::INT);
        if self.graph.constant(is_int) == Some(1) {
            return Some(number);
        }
        let int = self.pure(Op::ToInt, &[number.bits]);
        let rounded = self.pure(Op::ToFloat, &[int]);
        let is_exact = self.pure(Op::FloatEqual, &[rounded, number.bits]);
        for condition in [is_exact, self.fits_float(int)] {
            let holds = match self.graph.constant(is_int) {
                Some(_) => condition,
                None => self.pure(Op::Either, &[is_int, condition]),
            };
            self.guard(holds)?;
        }
        let int = self.select(is_int, number.bits, int, Kind::Word);
        Some(self.typed(Tag::Int, int))
    }

    fn arith_on_numbers(
        &mut self,
        op: ArithOp,
        dst: Reg,
        left: Value,
        right: Value,
    ) -> Option<Ended> {
        let seen = self.seen.clone();
        let types =
            [self.expect_number(left, seen.inputs[0])?, self.expect_number(right, seen.inputs[1])?];
        if let (Some(a), Some(b)) = (self.known_number(left), self.known_number(right)) {
            let Ok(result) = ciranda_number::arith(op, a, b) else { return self.interpret() };
            let result = self.constant(known_of(result));
            return self.give(dst, result);
        }
        if seen.has(Met::UNUSUAL) {
            return self.interpret();
        }
        if op.is_bitwise() && (types[0] | types[1]) != Types::INT {
            if seen.has(Met::ODD_FLOAT) {
                return self.arith_by_helper(op, dst, left, right);
            }
            let (left, right) = (self.whole_number(left)?, self.whole_number(right)?);
            return self.arith_on_ints(op, dst, left, right);
        }
        if !matches!(op, ArithOp::Div | ArithOp::Pow) {
            let are_ints = self.both_are(left, right, Types::INT);
            match (seen.found, self.graph.constant(are_ints)) {
                (Types::FLOAT, None) => self.guard_not(are_ints)?,
                _ => self.when(are_ints, Chance::Even, |builder| {
                    builder.arith_on_ints(op, dst, left, right)
                })?,
            }
        }
        let (a, b) = (self.float_of(left), self.float_of(right));
        let give = |builder: &mut Self, result: Node| {
            let result = builder.typed(Tag::Float, result);
            builder.give(dst, result)
        };
        if op == ArithOp::Mod && self.power_of_two(b).is_some_and(|divisor| divisor >= 1.0) {
            // Every step is exact, and no sign of a zero or a NaN is in doubt.
            let is_finite_and_positive = self.with(Op::Below, a, f64::INFINITY.to_bits() as i64);
            self.when(is_finite_and_positive, Chance::Usual, |builder| {
                let quotient = builder.float_arith(ArithOp::FloorDiv, a, b);
                let multiple = builder.pure(Op::FloatMultiply, &[quotient, b]);
                let rest = builder.pure(Op::FloatSubtract, &[a, multiple]);
                give(builder, rest)
            })?;
        }
        let result = self.float_arith(op, a, b);
        give(self, result)
    }

    /// The float that `node` is, if that is a constant whose reciprocal is exact.
    fn power_of_two(&self, node: Node) -> Option<f64> {
        let float = f64::from_bits(self.graph.constant(node)? as u64);
        (float.to_bits() << 12 == 0 && float.is_normal() && float.recip().is_normal())
            .then_some(float)
    }

    fn known_number(&self, value: Value) -> Option<Number> {
        let known = self.known(value)?;
        Some(if known.tag() == Tag::Int {
            Number::Int(known.bits() as i64)
        } else {
            Number::Float(f64::from_bits(known.bits()))
        })
    }

    fn float_arith(&mut self, op: ArithOp, a: Node, b: Node) -> Node {
        let constant = self.graph.constant(b).map(|bits| f64::from_bits(bits as u64));
        match op {
            ArithOp::Add => self.pure(Op::FloatAdd, &[a, b]),
            ArithOp::Sub => self.pure(Op::FloatSubtract, &[a, b]),
            ArithOp::Mul => self.pure(Op::FloatMultiply, &[a, b]),
            ArithOp::Pow if constant == Some(2.0) => self.pure(Op::FloatMultiply, &[a, a]),
            ArithOp::Pow => self.pure(Op::FloatHelper(Helper::Power), &[a, b]),
            ArithOp::Mod => self.pure(Op::FloatHelper(Helper::FloatModulo), &[a, b]),
            ArithOp::FloorDiv => {
                let quotient = self.float_arith(ArithOp::Div, a, b);
                self.pure(Op::Floor, &[quotient])
            }
            _ => match self.power_of_two(b) {
                // The product is rounded as the quotient would be.
                Some(divisor) => {
                    let reciprocal = self.float_word(divisor.recip());
                    self.pure(Op::FloatMultiply, &[a, reciprocal])
                }
                None => self.pure(Op::FloatDivide, &[a, b]),
            },
        }
    }

    fn arith_on_ints(&mut self, op: ArithOp, dst: Reg, left: Value, right: Value) -> Option<Ended> {
        let (a, b) =
            (left.bits, self.word_of(right.bits).map_or(right.bits, |word| self.word(word)));
        let common = match op {
            ArithOp::Mod | ArithOp::FloorDiv => Some(1..i64::MAX),
            ArithOp::ShiftLeft | ArithOp::ShiftRight => Some(0..64),
            _ => None,
        };
        if let Some(range) = common {
            if self
                .graph
                .constant(b)
                .map_or(self.seen.has(Met::NEGATIVE), |it| !range.contains(&it))
            {
                return self.arith_by_helper(op, dst, left, right);
            }
            let distance = self.offset(b, -range.start);
            let is_common = self.with(Op::Below, distance, range.end - range.start);
            self.guard(is_common)?;
        }
        let result = match op {
            ArithOp::Add => self.pure(Op::Add, &[a, b]),
            ArithOp::Sub => self.pure(Op::Subtract, &[a, b]),
            ArithOp::Mul => self.pure(Op::Multiply, &[a, b]),
            ArithOp::BitAnd => self.pure(Op::And, &[a, b]),
            ArithOp::BitOr => self.pure(Op::Or, &[a, b]),
            ArithOp::BitXor => self.pure(Op::Xor, &[a, b]),
            ArithOp::ShiftLeft => self.pure(Op::ShiftLeft, &[a, b]),
            ArithOp::ShiftRight => self.pure(Op::ShiftRight, &[a, b]),
            ArithOp::FloorDiv => self.floor_divide(a, b),
            ArithOp::Mod => self.modulo(a, b),
            ArithOp::Div | ArithOp::Pow => unreachable!("they work on floats"),
        };
        let result = self.typed(Tag::Int, result);
        self.give(dst, result)
    }

    fn modulo(&mut self, dividend: Node, divisor: Node) -> Node {
        if let Some(power) = self.graph.constant(divisor).filter(|it| it.count_ones() == 1) {
            return self.with(Op::And, dividend, power - 1);
        }
        let quotient = self.floor_divide(dividend, divisor);
        let product = self.pure(Op::Multiply, &[quotient, divisor]);
        self.pure(Op::Subtract, &[dividend, product])
    }

    /// For a positive divisor. Flipping the bits of a negative dividend, and then those of the
    /// quotient, makes an unsigned division round down.
    fn floor_divide(&mut self, dividend: Node, divisor: Node) -> Node {
        let constant = self.graph.constant(divisor);
        if let Some(power) = constant.filter(|it| it.count_ones() == 1) {
            return self.with(Op::ShiftRightSigned, dividend, power.trailing_zeros().into());
        }
        let sign = self.with(Op::ShiftRightSigned, dividend, 63);
        let flipped = self.pure(Op::Xor, &[dividend, sign]);
        let quotient = match constant {
            // With 63 bits of dividend, this reciprocal is precise enough and fits a word.
            Some(divisor) => {
                let shift = divisor.ilog2();
                let reciprocal = (1u128 << (64 + shift)).div_ceil(divisor as u128);
                let high = self.with(Op::MultiplyHigh, flipped, reciprocal as i64);
                self.with(Op::ShiftRight, high, shift.into())
            }
            None => self.pure(Op::Divide, &[flipped, divisor]),
        };
        self.pure(Op::Xor, &[quotient, sign])
    }

    fn arith_by_helper(
        &mut self,
        op: ArithOp,
        dst: Reg,
        left: Value,
        right: Value,
    ) -> Option<Ended> {
        let operator = self.word(OPERATORS.iter().take_while(|&&it| it != op).count() as i64);
        let result = self
            .query_value(Helper::Arith, &[operator, left.tag, left.bits, right.tag, right.bits]);
        self.expect(result, Types::INT)?;
        self.give(dst, result)
    }

    /// The value that a helper returns. Its tag may say that the helper has declined.
    pub(super) fn query_value(&mut self, helper: Helper, inputs: &[Node]) -> Value {
        self.gains(-1.0);
        let tag = self.act(Op::Query(helper), inputs);
        Value { tag, bits: self.act(Op::Payload, &[tag]) }
    }

    pub(super) fn has_declined(&mut self, result: Node) -> Node {
        self.with(Op::Equal, result, DECLINED)
    }

    pub(super) fn unary(&mut self, op: UnaryOp, dst: Reg, src: Reg) -> Option<Ended> {
        let (value, seen) = (self.register(src), self.seen.clone());
        let types = self.likely(value, seen.inputs[0]);
        let result = match op {
            UnaryOp::Not => {
                let is_false = self.has_type(value, Types::FALSY);
                self.boolean(is_false)
            }
            UnaryOp::Length => return self.length(dst, value, types),
            UnaryOp::Negate if types.is_within(Types::NUMBER) => {
                self.expect(value, types)?;
                let (is_int, zero) = (self.has_type(value, Types::INT), self.word(0));
                self.when(is_int, Chance::Even, |builder| {
                    let negated = builder.pure(Op::Subtract, &[zero, value.bits]);
                    let negated = builder.typed(Tag::Int, negated);
                    builder.give(dst, negated)
                })?;
                let negated = self.pure(Op::FloatNegate, &[value.bits]);
                self.typed(Tag::Float, negated)
            }
            UnaryOp::BitNot if types == Types::INT => {
                let int = self.expect(value, types)?;
                let flipped = self.with(Op::Xor, int, -1);
                self.typed(Tag::Int, flipped)
            }
            UnaryOp::Negate => {
                return self.overloaded(Event::Negate, [value; 2], Wanted::Store(dst));
            }
            UnaryOp::BitNot => {
                return self.overloaded(Event::BitNot, [value; 2], Wanted::Store(dst));
            }
        };
        self.give(dst, result)
    }

    fn length(&mut self, dst: Reg, value: Value, types: Types) -> Option<Ended> {
        let give = |builder: &mut Self, length: Node| {
            let length = builder.typed(Tag::Int, length);
            builder.give(dst, length)
        };
        if self.seen.has(Met::HANDLER) || !types.is_within(Types::STRING | Types::TABLE) {
            return self.overloaded(Event::Len, [value; 2], Wanted::Store(dst));
        }
        if let Some(length) = self.unmade_length(value) {
            let length = self.word(length as i64);
            return give(self, length);
        }
        let value = self.made(value);
        if types.meets(Types::STRING) {
            let is_string = self.has_type(value, Types::STRING);
            if !types.meets(Types::TABLE) {
                self.guard(is_string)?;
            }
            self.when(is_string, Chance::Even, |builder| {
                let length =
                    builder.load(Area::Fixed, Width::Single, value.bits, layout::STRING_LENGTH);
                give(builder, length)
            })?;
        }
        let table = self.expect(value, Types::TABLE)?;
        self.expect_no_handler(table, Event::Len)?;
        self.with_border(table, give)
    }
}

fn known_of(number: Number) -> Known {
    let known = match number {
        Number::Int(int) => Known::scalar(Tag::Int, int as u64),
        Number::Float(float) => Known::scalar(Tag::Float, float.to_bits()),
    };
    known.expect("a number is no pointer")
}
