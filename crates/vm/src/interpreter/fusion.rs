//! Fusion: one handler for two instructions in a row, which saves the jump between them.
//!
//! Any two of the commonest handlers make a pair. The second instruction keeps its own handler too,
//! for whoever jumps to it.

use super::dispatch::{Form, HandlerFn};

/// A handler that can be half of a pair, by its place in the list.
#[derive(Clone, Copy)]
pub(super) struct Part(u8);

impl Part {
    pub(super) fn of(form: Form) -> Option<Part> {
        PARTS.iter().position(|part| part.id == form.id).map(|position| Part(position as u8))
    }

    /// The handler for an instruction of this kind, given the one after it.
    pub(super) fn followed_by(self, next: Option<Part>) -> HandlerFn {
        let pair = || Some(PAIRS.get(usize::from(self.0))?[usize::from(next?.0)]);
        pair().unwrap_or(PARTS[usize::from(self.0)].handler)
    }
}

#[cfg(not(tail_dispatch))]
static PARTS: [Form; 0] = [];
#[cfg(not(tail_dispatch))]
static PAIRS: [&[HandlerFn]; 0] = [];

#[cfg(tail_dispatch)]
use pairs::{PAIRS, PARTS};

#[cfg(tail_dispatch)]
mod pairs {
    use super::super::arith::{Add, AnyArith, Arith, BitAnd, Div, Length, Mod, Mul, Sub};
    use super::super::calls::{CallLua, Fixed};
    use super::super::compare::{Branch, HasTag, IsName, IsSmallInt, IsTrue, Order};
    use super::super::dispatch::{Fused, entry, form};
    use super::super::get::{AnyField, EntryField, Inherited, Item, Method, OwnField};
    use super::super::loops::{CountInts, JumpBack, JumpForward, NextItem};
    use super::super::moves::{Load, SetUpvalue};
    use super::super::operand::{A, B, C, ConstantB, Float, FloatK, Int, IntK, UpvalueA};
    use super::super::returns::{ReturnNothing, ReturnOne};
    use super::super::set::{SetItem, SetOwnField};
    use super::*;

    macro_rules! pairs {
        (either: [$($either:ty,)*], second: [$($second:ty,)*],) => {
            pub(super) static PARTS: &[Form] = &[$(form::<$either>(),)* $(form::<$second>(),)*];
            pub(super) static PAIRS: &[&[HandlerFn]] = pairs!(@rows [$($either,)*] [$($either,)* $($second,)*]);
        };
        (@rows [$($first:ty,)*] $all:tt) => { &[$(pairs!(@row $first, $all),)*] };
        (@row $first:ty, [$($second:ty,)*]) => { &[$(entry::<$first, Fused<$second>>,)*] };
    }

    pairs! {
        either: [
            Load<A>,
            Load<ConstantB>,
            Load<UpvalueA>,
            SetUpvalue,
            OwnField<A>,
            AnyField<A>,
            EntryField<A>,
            EntryField<UpvalueA>,
            Method<Inherited>,
            Item<B>,
            SetItem<B, C>,
            SetOwnField<A, C>,
            Length,
            Arith<Add, Int<A>, IntK>,
            Arith<Add, Int<A>, Int<B>>,
            Arith<Sub, Int<A>, Int<B>>,
            Arith<Mul, Int<A>, IntK>,
            Arith<Mul, Int<A>, Int<B>>,
            Arith<Mod, Int<A>, IntK>,
            Arith<BitAnd, Int<A>, IntK>,
            Arith<Add, Float<A>, Float<B>>,
            Arith<Sub, Float<A>, Float<B>>,
            Arith<Mul, Float<A>, Float<B>>,
            Arith<Mul, Float<A>, FloatK>,
            Arith<Div, Float<A>, Float<B>>,
            AnyArith<Add, A, B>,
            Branch<IsTrue, true>,
            Branch<IsTrue, false>,
            Branch<IsName, false>,
            Branch<IsSmallInt, false>,
            Branch<Order<true, Int<A>, Int<B>>, true>,
            Branch<Order<false, Int<A>, Int<B>>, true>,
            Branch<Order<true, Int<A>, IntK>, true>,
            Branch<Order<true, IntK, Int<B>>, true>,
        ],
        second: [
            Branch<HasTag, true>,
            Branch<HasTag, false>,
            Branch<IsSmallInt, true>,
            JumpForward,
            JumpBack,
            CountInts,
            NextItem,
            CallLua<Fixed>,
            ReturnNothing,
            ReturnOne,
        ],
    }
}
