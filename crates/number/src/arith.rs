//! The arithmetic and bitwise operators on numbers. Integers wrap, and division rounds down.

use std::fmt;

use crate::{ArithOp, Number};

/// Why an operator has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArithError {
    /// An integer `//` by zero.
    DivideByZero,
    /// An integer `%` by zero.
    ModuloByZero,
    /// A bitwise operator met a float that is no integer.
    NoIntegerRepresentation,
}

impl fmt::Display for ArithError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DivideByZero => "attempt to divide by zero",
            Self::ModuloByZero => "attempt to perform 'n%0'",
            Self::NoIntegerRepresentation => "number has no integer representation",
        })
    }
}

impl std::error::Error for ArithError {}

/// `lhs op rhs`
#[inline(always)]
pub fn arith(op: ArithOp, lhs: Number, rhs: Number) -> Result<Number, ArithError> {
    use Number::{Float, Int};
    let (x, y) = (lhs.to_float(), rhs.to_float());
    // Of two NaNs a processor keeps the first, but Rust may swap the operands of `+` and `*`.
    let y_unless_nan = if x.is_nan() { x } else { y };
    Ok(match (op, lhs, rhs) {
        (ArithOp::Add, Int(a), Int(b)) => Int(a.wrapping_add(b)),
        (ArithOp::Sub, Int(a), Int(b)) => Int(a.wrapping_sub(b)),
        (ArithOp::Mul, Int(a), Int(b)) => Int(a.wrapping_mul(b)),
        (ArithOp::Mod, Int(_), Int(0)) => return Err(ArithError::ModuloByZero),
        (ArithOp::Mod, Int(a), Int(b)) => Int(int_mod(a, b)),
        (ArithOp::FloorDiv, Int(_), Int(0)) => return Err(ArithError::DivideByZero),
        (ArithOp::FloorDiv, Int(a), Int(b)) => Int(int_floor_div(a, b)),
        (ArithOp::Add, ..) => Float(x + y_unless_nan),
        (ArithOp::Sub, ..) => Float(x - y),
        (ArithOp::Mul, ..) => Float(x * y_unless_nan),
        (ArithOp::Mod, ..) => Float(float_mod(x, y)),
        (ArithOp::Pow, ..) => Float(pow(x, y)),
        (ArithOp::Div, ..) => Float(x / y),
        (ArithOp::FloorDiv, ..) => Float(float_floor_div(x, y)),
        (ArithOp::BitAnd, ..) => Int(bits(lhs)? & bits(rhs)?),
        (ArithOp::BitOr, ..) => Int(bits(lhs)? | bits(rhs)?),
        (ArithOp::BitXor, ..) => Int(bits(lhs)? ^ bits(rhs)?),
        (ArithOp::ShiftLeft, ..) => Int(shift_left(bits(lhs)?, bits(rhs)?)),
        (ArithOp::ShiftRight, ..) => Int(shift_right(bits(lhs)?, bits(rhs)?)),
    })
}

#[inline]
fn bits(operand: Number) -> Result<i64, ArithError> {
    operand.to_int().ok_or(ArithError::NoIntegerRepresentation)
}

/// `-operand`
#[inline]
pub fn negate(operand: Number) -> Number {
    match operand {
        Number::Int(int) => Number::Int(int.wrapping_neg()),
        Number::Float(float) => Number::Float(-float),
    }
}

/// `~operand`
#[inline]
pub fn bit_not(operand: Number) -> Result<Number, ArithError> {
    Ok(Number::Int(!bits(operand)?))
}

/// `a % b`, which has the sign of `b`. The caller rules out a zero `b`, which gives 0 here.
#[inline]
pub fn int_mod(a: i64, b: i64) -> i64 {
    let rest = a.checked_rem(b).unwrap_or(0);
    if rest != 0 && (rest ^ b) < 0 { rest.wrapping_add(b) } else { rest }
}

/// `a // b`. The caller rules out a zero `b`, which gives a meaningless result here.
#[inline]
pub fn int_floor_div(a: i64, b: i64) -> i64 {
    let (Some(quotient), Some(rest)) = (a.checked_div(b), a.checked_rem(b)) else {
        return a.wrapping_neg();
    };
    quotient.wrapping_sub(i64::from(rest != 0 && (rest ^ b) < 0))
}

/// `a % b`, which has the sign of `b`.
#[inline]
pub fn float_mod(a: f64, b: f64) -> f64 {
    let rest = float_remainder(a, b);
    if (rest > 0.0 && b < 0.0) || (rest < 0.0 && b > 0.0) { rest + b } else { rest }
}

/// The remainder that has the sign of `a`. Rust's `%` gives the same, but is a long division.
#[inline]
pub fn float_remainder(a: f64, b: f64) -> f64 {
    const SMALL: f64 = (1u64 << 62) as f64;
    let (dividend, divisor) = (a.abs(), b.abs());
    if dividend < divisor {
        return a;
    }
    if dividend < SMALL && divisor >= 1.0 {
        let (whole, whole_divisor) = (dividend as i64, divisor as i64);
        if whole_divisor as f64 == divisor {
            let rest = match whole_divisor & (whole_divisor - 1) {
                0 => whole & (whole_divisor - 1),
                _ => whole % whole_divisor,
            };
            // The sum is the true remainder, which a float can always hold.
            return (rest as f64 + (dividend - whole as f64)).copysign(a);
        }
    }
    a % b
}

/// `a // b`
#[inline]
pub fn float_floor_div(a: f64, b: f64) -> f64 {
    (a / b).floor()
}

/// `base ^ exponent`
#[inline]
pub fn pow(base: f64, exponent: f64) -> f64 {
    if exponent == 2.0 { base * base } else { base.powf(exponent) }
}

/// `value << by`. A negative `by` shifts right, and zeros come in from either side.
#[inline]
pub fn shift_left(value: i64, by: i64) -> i64 {
    match by {
        0..64 => value << by,
        -63..0 => (value as u64 >> -by) as i64,
        _ => 0,
    }
}

/// `value >> by`. A negative `by` shifts left, and zeros come in from either side.
#[inline]
pub fn shift_right(value: i64, by: i64) -> i64 {
    match by {
        0..64 => (value as u64 >> by) as i64,
        -63..0 => value << -by,
        _ => 0,
    }
}
