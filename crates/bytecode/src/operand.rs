//! The types of the fields of an instruction.

use crate::ArithOp;

/// A register of the running function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reg(pub u8);

/// An index into a prototype's constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Const(pub u32);

/// An index into the running closure's upvalues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UpvalueIndex(pub u8);

/// The position of an instruction in its prototype's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pc(pub u32);

/// A value that an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// The value in a register.
    Reg(Reg),
    /// A constant.
    Const(Const),
}

/// How many consecutive values an instruction takes or leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// Exactly this many.
    Fixed(u8),
    /// As a result count: all there are, which sets the stack's top.
    /// As an input count: all up to the top that the instruction just before has set.
    Open,
}

/// An operator with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    /// `-x`
    Negate,
    /// `~x`
    BitNot,
    /// `not x`
    Not,
    /// `#x`
    Length,
}

/// A comparison. `>` and `>=` swap their operands, and `~=` expects a false `==`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompareOp {
    /// `==`
    Equal,
    /// `<`
    Less,
    /// `<=`
    LessEqual,
}

/// Any field of an instruction, for code that treats all instructions alike.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Field {
    Reg(Reg),
    Const(Const),
    Upvalue(UpvalueIndex),
    Pc(Pc),
    Count(Count),
    Number(u32),
    Optional(Option<u32>),
    Flag(bool),
    Arith(ArithOp),
    Unary(UnaryOp),
    Compare(CompareOp),
}

macro_rules! fields {
    ($($kind:ty => $variant:ident),*) => {$(
        impl From<$kind> for Field {
            #[inline(always)]
            fn from(value: $kind) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

fields! {
    Reg => Reg, Const => Const, UpvalueIndex => Upvalue, Pc => Pc, Count => Count,
    u8 => Number, u32 => Number, Option<u32> => Optional, bool => Flag,
    ArithOp => Arith, UnaryOp => Unary, CompareOp => Compare
}

impl From<Operand> for Field {
    #[inline(always)]
    fn from(operand: Operand) -> Self {
        match operand {
            Operand::Reg(reg) => Self::Reg(reg),
            Operand::Const(constant) => Self::Const(constant),
        }
    }
}
