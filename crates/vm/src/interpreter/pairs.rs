//! The handlers that are fused, and the code for each pair of them.
//!
//! The list is a trade against compile time and code size, which grow with the square of its length.

use std::hint::assert_unchecked;
use std::marker::PhantomData;

use super::arith::{Add, AnyArith, Arith, BitAnd, Div, Length, Mod, Mul, Sub};
use super::calls::{CallLua, Fixed};
use super::compare::{Branch, HasTag, IsName, IsSmallInt, IsTrue, Order};
use super::dispatch::{Cpu, Dispatch, Exit, Form, Handler, Next, entry, form};
use super::fusion::Pairs;
use super::get::{AnyField, Inherited, Item, Method, OwnField};
use super::loops::{CountInts, JumpBack, JumpForward, NextItem};
use super::moves::{Load, SetUpvalue};
use super::operand::{A, B, C, ConstantB, Float, FloatK, Int, IntK, UpvalueA};
use super::returns::{ReturnNothing, ReturnOne};
use super::set::{SetItem, SetOwnField};

/// Goes on with no jump, because the next instruction's handler is known to be `H`.
struct Fused<H>(PhantomData<H>);

impl<H: Handler> Next for Fused<H> {
    #[inline(always)]
    fn run(cpu: Cpu) -> Exit {
        H::run::<Dispatch>(cpu)
    }
}

/// As [`Fused`], when `H` reads the register just written, as its `a` or else its `b`. Knowing that,
/// the optimiser keeps the value in a machine register, and drops the test of a type that it knows.
struct Feeding<H, const IS_A: bool>(PhantomData<H>);

impl<H: Handler, const IS_A: bool> Next for Feeding<H, IS_A> {
    #[inline(always)]
    fn run(cpu: Cpu) -> Exit {
        H::run::<Dispatch>(cpu)
    }

    #[inline(always)]
    fn run_after(cpu: Cpu, written: u16) -> Exit {
        let read = if IS_A { cpu.operands().a } else { cpu.operands().b };
        // SAFETY: `Part::followed_by` has compared the two, and is asked again if either changes.
        unsafe { assert_unchecked(read == written) };
        H::run::<Dispatch>(cpu)
    }
}

/// Each part comes with the operands, `a` and `b`, that are worth feeding to it.
macro_rules! pairs {
    (
        feeding: [$($feeding:ty: $feeding_inputs:tt,)*],
        first: [$($first:ty: $first_inputs:tt,)*],
        second: [$($second:ty: $second_inputs:tt,)*],
    ) => {
        pairs!(@tables [$($feeding,)*] [$($feeding,)* $($first,)*]
            [$($feeding: $feeding_inputs,)* $($first: $first_inputs,)* $($second: $second_inputs,)*]);
    };
    (@tables $feeding:tt $firsts:tt $all:tt) => {
        pub(super) static PARTS: &[Form] = pairs!(@parts $all);
        pub(super) static PAIRS: Pairs = pairs!(@rows plain $firsts $all);
        pub(super) static FEEDING_A: Pairs = pairs!(@rows a $feeding $all);
        pub(super) static FEEDING_B: Pairs = pairs!(@rows b $feeding $all);
    };
    (@parts [$($part:ty: $inputs:tt,)*]) => { &[$(form::<$part>(),)*] };
    (@rows $kind:ident [$($first:ty,)*] $all:tt) => { &[$(pairs!(@row $kind $first, $all),)*] };
    (@row $kind:ident $first:ty, [$($second:ty: $inputs:tt,)*]) => {
        &[$(pairs!(@pair $kind $inputs $first, $second),)*]
    };
    (@pair plain $inputs:tt $first:ty, $second:ty) => { Some(entry::<$first, Fused<$second>>) };
    (@pair a [a $(b)?] $first:ty, $second:ty) => { Some(entry::<$first, Feeding<$second, true>>) };
    (@pair b [$(a)? b] $first:ty, $second:ty) => { Some(entry::<$first, Feeding<$second, false>>) };
    (@pair $($rest:tt)*) => { None };
}

pairs! {
    feeding: [
        Load<UpvalueA>: [],
        OwnField<UpvalueA>: [],
        OwnField<A>: [a],
        Item<B>: [a b],
        Item<IntK>: [a],
        Length: [a],
        Arith<Add, Int<A>, IntK>: [a],
        Arith<Add, Int<A>, Int<B>>: [a b],
        Arith<Sub, Int<A>, Int<B>>: [a b],
        Arith<Mul, Int<A>, IntK>: [a],
        Arith<Mul, Int<A>, Int<B>>: [a b],
        Arith<Mod, Int<A>, IntK>: [a],
        Arith<BitAnd, Int<A>, IntK>: [a],
        Arith<Add, Float<A>, Float<B>>: [a b],
        Arith<Sub, Float<A>, Float<B>>: [a b],
        Arith<Mul, Float<A>, Float<B>>: [a b],
        Arith<Mul, Float<A>, FloatK>: [a],
        Arith<Div, Float<A>, Float<B>>: [a b],
        Arith<Mul, Int<A>, FloatK>: [a],
        Arith<Add, Float<A>, Int<B>>: [a],
        Arith<Div, FloatK, Float<B>>: [b],
    ],
    first: [
        Load<A>: [],
        Load<ConstantB>: [],
        SetUpvalue: [],
        AnyField<A>: [],
        Method<Inherited>: [],
        SetItem<B, C>: [],
        SetOwnField<A, C>: [],
        AnyArith<Add, A, B>: [],
        Branch<IsTrue, true>: [],
        Branch<IsTrue, false>: [a],
        Branch<IsName, false>: [],
        Branch<IsSmallInt, false>: [a],
        Branch<Order<true, Int<A>, Int<B>>, true>: [a b],
        Branch<Order<false, Int<A>, Int<B>>, true>: [a b],
        Branch<Order<true, Int<A>, IntK>, true>: [],
        Branch<Order<true, IntK, Int<B>>, true>: [],
    ],
    second: [
        Branch<HasTag, true>: [],
        Branch<HasTag, false>: [],
        Branch<IsSmallInt, true>: [],
        Branch<Order<true, FloatK, Float<B>>, false>: [b],
        Branch<Order<true, Float<A>, Float<B>>, false>: [a b],
        JumpForward: [],
        JumpBack: [],
        CountInts: [],
        NextItem: [],
        CallLua<Fixed>: [],
        ReturnNothing: [],
        ReturnOne: [a],
    ],
}
