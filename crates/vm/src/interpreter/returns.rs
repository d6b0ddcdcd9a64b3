//! Returning from a function.

use std::hint::cold_path;
use std::marker::PhantomData;

use ciranda_bytecode::{Count, Reg};

use super::calls::{Counting, Fixed, Open, VALUES_PER_FUEL};
use super::closing::closing_first;
use super::code::Operands;
use super::coroutines;
use super::dispatch::{Cpu, Exit, Handler, Next};
use super::learn::{Choice, Site};
use super::natives;
use super::operand::{A, Source};
use crate::object::{Frame, FrameFlags, Results};
use crate::value::Slot;
use crate::{Then, Thread, Value, Vm};

/// More results than this are quicker to copy with a call of `memmove`.
pub(super) const MOST_COPIED_SINGLY: usize = 16;

pub(super) fn choose(site: &Site, first: Reg, count: Count) -> Choice {
    let form = match count {
        Count::Open => closing_first::<Return<Open>>(site),
        Count::Fixed(0) if !site.proto.portable.is_vararg => closing_first::<ReturnNothing>(site),
        Count::Fixed(1) if !site.proto.portable.is_vararg => closing_first::<ReturnOne>(site),
        Count::Fixed(_) => closing_first::<Return<Fixed>>(site),
    };
    Some((form, Operands::call(first, count, Count::Fixed(0))))
}

/// No values, from a function that takes no `...`.
pub(super) struct ReturnNothing;

impl Handler for ReturnNothing {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        if cpu.frame.results() != Results::fixed(0) {
            return cpu.defer_to::<Return<Fixed>>();
        }
        Cpu::resume(cpu.vm, cpu.frame.caller())
    }
}

/// The register `a`, from a function that takes no `...`.
pub(super) struct ReturnOne;

impl Handler for ReturnOne {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let (results, origin) = (cpu.frame.results(), cpu.registers.sub(1));
        origin.set(A::get(&cpu));
        if results > Results::fixed(1) {
            cold_path();
            if results != Results::OPEN {
                return leave_with_one(cpu.vm, cpu.frame, origin);
            }
            cpu.vm.thread.top.set(cpu.registers);
        }
        Cpu::resume(cpu.vm, cpu.frame.caller())
    }
}

/// Any number of values, from the register `a` on.
pub(super) struct Return<C>(PhantomData<C>);

impl<C: Counting> Handler for Return<C> {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        let first = cpu.register(cpu.operands().a);
        let (count, results) = (C::count(&mut cpu, first), cpu.frame.results());
        if !results.is_plain() {
            return leave_for_machine(cpu.vm, cpu.frame, first, count);
        }
        let shift = cpu.frame.info.get().offset();
        deliver(cpu.vm.thread, cpu.registers.sub(1 + shift), results, first, count);
        Cpu::resume(cpu.vm, cpu.frame.caller())
    }
}

/// Gives a call instruction of `thread` the `count` values from `first`, at `origin`. That slot
/// must exist, and if the instruction takes all the values there must be room for them.
#[inline(always)]
pub(super) fn deliver(thread: Thread, origin: Slot, results: Results, first: Slot, count: usize) {
    if results <= Results::fixed(1) {
        return origin.set(if count > 0 { first.get() } else { Value::NIL });
    }
    let wanted = results.as_fixed().unwrap_or_else(|| {
        thread.top.set(origin.add(count));
        count
    });
    origin.fill_from(first, count, wanted);
}

/// Pops `frame`, the running thread's top one, which returns the `count` values from `first`.
#[inline(never)]
pub(crate) fn leave(vm: &mut Vm, frame: Frame, first: Slot, count: usize) -> Exit {
    let results = frame.results();
    if !results.is_plain() {
        return leave_for_machine(vm, frame, first, count);
    }
    deliver_many(vm.thread, frame.origin(), results, first, count);
    Cpu::resume(vm, frame.caller())
}

/// As [`deliver`], where a call to copy the values does no harm.
#[inline(always)]
pub(crate) fn deliver_many(
    thread: Thread,
    origin: Slot,
    results: Results,
    first: Slot,
    count: usize,
) {
    if results == Results::OPEN && count > MOST_COPIED_SINGLY {
        thread.top.set(origin.add(count));
        origin.copy_block_from(first, count);
    } else {
        deliver(thread, origin, results, first, count);
    }
}

/// As [`leave`], for one value that is where the function was.
#[inline(never)]
fn leave_with_one(vm: &mut Vm, frame: Frame, origin: Slot) -> Exit {
    if frame.results() != Results::NATIVE
        || frame.caller().info.get().step() == Then::PCALL_RETURN.step
    {
        return leave(vm, frame, origin, 1);
    }
    if frame.caller().has(FrameFlags::BOUNDARY) {
        let thread = vm.thread;
        thread.top.set(origin.add(1));
        thread.frame.set(frame.caller());
        return Exit::Reload;
    }
    natives::resume_with_one(vm, frame.caller(), origin)
}

/// As [`leave`], when no call instruction takes the values.
#[inline(never)]
fn leave_for_machine(vm: &mut Vm, frame: Frame, first: Slot, count: usize) -> Exit {
    let (thread, caller) = (vm.thread, frame.caller());
    if let Some(register) = frame.results().as_store() {
        caller.base.get().add(register).set(if count > 0 { first.get() } else { Value::NIL });
        return Cpu::resume(vm, caller);
    }
    match frame.results() {
        Results::NATIVE => {}
        Results::FINISH => return coroutines::finish(vm, frame, first, count),
        Results::CONDITION => {
            caller.finish_comparison(count > 0 && first.get().is_truthy());
            return Cpu::resume(vm, caller);
        }
        Results::REPEAT => {
            thread.top.set(frame.origin());
            caller.set_ip(caller.ip().previous());
            return Cpu::resume(vm, caller);
        }
        _ => return leave_slowly(vm, frame, first, count),
    }
    if caller.info.get().step() == Then::PCALL_RETURN.step && caller.results().is_plain() {
        thread.depth.update(|depth| depth - 1);
        let origin = caller.base.get().sub(1);
        origin.set(true);
        deliver(thread, origin.add(1), caller.results().after_first(), first, count);
        return Cpu::resume(vm, caller.caller());
    }
    deliver(thread, frame.origin(), Results::OPEN, first, count);
    vm.fuel -= (count / VALUES_PER_FUEL) as i64;
    // Without jumps, native functions that return to each other would nest on the native stack.
    if frame.is_lua() {
        return natives::resume(vm, caller);
    }
    thread.frame.set(caller);
    Exit::Reload
}

#[inline(never)]
pub(super) fn leave_slowly(vm: &mut Vm, frame: Frame, first: Slot, count: usize) -> Exit {
    vm.thread.frame.set(frame);
    if let Err(error) = vm.finish_call(first, count) {
        vm.throw(error);
    }
    Exit::Reload
}
