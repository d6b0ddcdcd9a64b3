//! Copying between registers, constants and upvalues.

use std::marker::PhantomData;

use ciranda_bytecode::{Reg, UpvalueIndex};

use super::code::Operands;
use super::dispatch::{Cpu, Exit, Handler, Next, form};
use super::learn::{Choice, offset};
use super::operand::{A, C, ConstantB, Source, UpvalueA};
use crate::Value;

fn into(dst: Reg) -> Operands {
    Operands { c: offset(dst), ..Operands::default() }
}

pub(super) fn choose_move(dst: Reg, src: Reg) -> Choice {
    Some((form::<Load<A>>(), Operands { a: offset(src), ..into(dst) }))
}

pub(super) fn choose_load(dst: Reg, value: Value) -> Choice {
    Some((form::<Load<ConstantB>>(), into(dst).with_constant_b(value)))
}

pub(super) fn choose_clear(first: Reg, count: u8) -> Choice {
    match count {
        1 => choose_load(first, Value::NIL),
        _ => Some((form::<Clear>(), Operands { b: count.into(), ..into(first) })),
    }
}

pub(super) fn choose_get_upvalue(dst: Reg, upvalue: UpvalueIndex) -> Choice {
    Some((form::<Load<UpvalueA>>(), Operands { a: upvalue.0.into(), ..into(dst) }))
}

pub(super) fn choose_set_upvalue(upvalue: UpvalueIndex, src: Reg) -> Choice {
    Some((form::<SetUpvalue>(), Operands { a: upvalue.0.into(), ..into(src) }))
}

/// Copies `S` to the register `c`.
pub(super) struct Load<S>(PhantomData<S>);

impl<S: Source> Handler for Load<S> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let value = S::get(&cpu);
        cpu.produce::<N>(value)
    }
}

/// Makes `b` registers nil, from `c` on.
struct Clear;

impl Handler for Clear {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        cpu.register(cpu.operands().c).clear(cpu.operands().b.into());
        cpu.next::<N>()
    }
}

/// Copies the register `c` to the upvalue `a`.
pub(super) struct SetUpvalue;

impl Handler for SetUpvalue {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let (upvalue, value) = (cpu.frame.closure().upvalue(cpu.operands().a.into()), C::get(&cpu));
        cpu.store::<N>(upvalue.0.erase(), upvalue.slot.get(), value)
    }
}
