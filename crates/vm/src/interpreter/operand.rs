//! Where a handler finds its inputs, as types, so that each combination compiles to its own code.

use std::marker::PhantomData;

use super::code::Operands;
use super::dispatch::Cpu;
use crate::value::Tag;
use crate::{Str, Value};

/// An input of any type.
pub(super) trait Source: 'static {
    fn get(cpu: &Cpu) -> Value;
}

/// An input that may have to be of one type.
pub(super) trait Input: 'static {
    /// Whether `read` can fail.
    const IS_GUARDED: bool;

    fn read(cpu: &Cpu) -> Option<Value>;
}

impl<S: Source> Input for S {
    const IS_GUARDED: bool = false;

    #[inline(always)]
    fn read(cpu: &Cpu) -> Option<Value> {
        Some(S::get(cpu))
    }
}

macro_rules! sources {
    ($($(#[$doc:meta])* $name:ident: |$cpu:pat_param, $operands:ident| $value:expr,)*) => {$(
        $(#[$doc])*
        pub(super) struct $name;

        impl Source for $name {
            #[inline(always)]
            fn get(cpu: &Cpu) -> Value {
                let ($cpu, $operands) = (cpu, cpu.operands());
                $value
            }
        }
    )*};
}

sources! {
    /// The register `a`.
    A: |cpu, operands| cpu.register(operands.a).get(),
    /// The register `b`.
    B: |cpu, operands| cpu.register(operands.b).get(),
    /// The register `c`.
    C: |cpu, operands| cpu.register(operands.c).get(),
    /// The integer in `k`.
    IntK: |_, operands| (operands.k as i64).into(),
    /// The float in `k`.
    FloatK: |_, operands| f64::from_bits(operands.k).into(),
    /// The short string in `k`.
    NameK: |_, operands| constant(Tag::ShortStr as u16, operands.k),
    /// The constant from [`Operands::with_constant_a`].
    ConstantA: |_, operands| constant(operands.a, operands.k),
    /// The constant from [`Operands::with_constant_b`].
    ConstantB: |_, operands| constant(operands.b, operands.k),
    /// The function's constant number `c`, for handlers that have another use for `k`.
    PooledC: |cpu, operands| cpu.pooled(operands.c),
    /// The upvalue number `a`.
    UpvalueA: |cpu, operands| cpu.frame.closure().upvalue(operands.a.into()).get(),
}

/// `S`, if it is an integer.
pub(super) struct Int<S>(PhantomData<S>);

impl<S: Source> Input for Int<S> {
    const IS_GUARDED: bool = true;

    #[inline(always)]
    fn read(cpu: &Cpu) -> Option<Value> {
        S::get(cpu).as_int().map(Value::from)
    }
}

/// `S`, if it is a float.
pub(super) struct Float<S>(PhantomData<S>);

impl<S: Source> Input for Float<S> {
    const IS_GUARDED: bool = true;

    #[inline(always)]
    fn read(cpu: &Cpu) -> Option<Value> {
        S::get(cpu).as_float().map(Value::from)
    }
}

impl Operands {
    pub(super) fn with_constant_a(self, value: Value) -> Operands {
        Operands { a: value.tag() as u16, k: value.bits(), ..self }
    }

    pub(super) fn with_constant_b(self, value: Value) -> Operands {
        Operands { b: value.tag() as u16, k: value.bits(), ..self }
    }

    pub(super) fn with_name(self, name: Str) -> Operands {
        Operands { k: Value::from(name).bits(), ..self }
    }
}

#[inline(always)]
fn constant(tag: u16, bits: u64) -> Value {
    // SAFETY: a handler is installed together with the operands that it was chosen for. Those are
    // the parts of one of the function's constants, which the frame keeps alive.
    unsafe { Value::from_parts(std::mem::transmute::<u8, Tag>(tag as u8), bits) }
}

impl Cpu<'_> {
    /// The string from [`Operands::with_name`].
    #[inline(always)]
    pub(super) fn name(&self) -> Str {
        NameK::get(self).as_short_str().expect("the tag is a constant")
    }

    #[inline(always)]
    fn pooled(&self, index: u16) -> Value {
        let proto = self.frame.closure().proto;
        debug_assert!(usize::from(index) < proto.constants.len());
        // SAFETY: the verifier keeps every `Const` below the number of constants.
        crate::value::Slot::at(unsafe { proto.constants.as_ptr().add(index.into()) }.cast_mut())
            .get()
    }
}
