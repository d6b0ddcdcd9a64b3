//! Lua's numbers, written once for the lexer, the constant folder and the VM.
//!
//! Internal to Ciranda: its interface may change in any release.

#![forbid(unsafe_code)]

/// A Lua number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// An integer, which wraps on overflow.
    Int(i64),
    /// A float.
    Float(f64),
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
