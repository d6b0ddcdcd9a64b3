//! The keys of a metatable that the VM and the libraries look for.

use ciranda_number::ArithOp;

macro_rules! events {
    ($($event:ident $key:literal,)*) => {
        /// A metatable key. The first eight are those whose absence a metatable remembers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Event {
            $(#[doc = concat!("`", $key, "`")] $event,)*
        }

        impl Event {
            pub(crate) const KEYS: [&str; [$($key),*].len()] = [$($key),*];
        }
    };
}

events! {
    Index "__index", NewIndex "__newindex", Gc "__gc", Mode "__mode", Len "__len", Eq "__eq",
    Metatable "__metatable", Pairs "__pairs",
    Add "__add", Sub "__sub", Mul "__mul", Mod "__mod", Pow "__pow", Div "__div",
    FloorDiv "__idiv", BitAnd "__band", BitOr "__bor", BitXor "__bxor", ShiftLeft "__shl",
    ShiftRight "__shr", Negate "__unm", BitNot "__bnot", Lt "__lt", Le "__le", Concat "__concat",
    Call "__call", Close "__close", ToString "__tostring", Name "__name",
}

impl Event {
    /// The key, such as `__index`.
    pub fn key(self) -> &'static str {
        Event::KEYS[self as usize]
    }

    /// This event's bit in a metatable's record of absent keys, or 0 if it has none.
    #[inline(always)]
    pub(crate) fn absence_bit(self) -> u8 {
        1u8.checked_shl(self as u32).unwrap_or(0)
    }
}

impl From<ArithOp> for Event {
    #[inline]
    fn from(op: ArithOp) -> Event {
        match op {
            ArithOp::Add => Event::Add,
            ArithOp::Sub => Event::Sub,
            ArithOp::Mul => Event::Mul,
            ArithOp::Mod => Event::Mod,
            ArithOp::Pow => Event::Pow,
            ArithOp::Div => Event::Div,
            ArithOp::FloorDiv => Event::FloorDiv,
            ArithOp::BitAnd => Event::BitAnd,
            ArithOp::BitOr => Event::BitOr,
            ArithOp::BitXor => Event::BitXor,
            ArithOp::ShiftLeft => Event::ShiftLeft,
            ArithOp::ShiftRight => Event::ShiftRight,
        }
    }
}
