//! Lua's numbers, written once for the lexer, the constant folder and the VM.
//!
//! Internal to Ciranda: its interface may change in any release.

#![forbid(unsafe_code)]

mod arith;
mod compare;
mod decimal;
mod format;
mod parse;

pub use arith::{
    ArithError, arith, bit_not, float_floor_div, float_mod, float_remainder, int_floor_div,
    int_mod, negate, pow, shift_left, shift_right,
};
pub use compare::{ceil_to_int, equal, float_to_int, floor_to_int, less_equal, less_than};
pub use format::{FloatSpec, FloatStyle, NumberText, format_float};
pub use parse::{is_space, parse, parse_in_base};

/// A Lua number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// An integer, which wraps on overflow.
    Int(i64),
    /// A float.
    Float(f64),
}

impl Number {
    /// The nearest float.
    #[inline]
    pub fn to_float(self) -> f64 {
        match self {
            Self::Int(int) => int as f64,
            Self::Float(float) => float,
        }
    }

    /// The integer with exactly this value, if there is one.
    #[inline]
    pub fn to_int(self) -> Option<i64> {
        match self {
            Self::Int(int) => Some(int),
            Self::Float(float) => float_to_int(float),
        }
    }
}

/// A binary arithmetic or bitwise operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ArithOp {
    Add,
    Sub,
    Mul,
    Mod,
    Pow,
    Div,
    FloorDiv,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
}

impl ArithOp {
    /// Whether the operator converts its operands to integers.
    #[inline]
    pub fn is_bitwise(self) -> bool {
        matches!(
            self,
            Self::BitAnd | Self::BitOr | Self::BitXor | Self::ShiftLeft | Self::ShiftRight
        )
    }
}
