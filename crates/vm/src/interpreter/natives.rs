//! Calling functions written in Rust, and going on with whatever they decide.

use super::calls::Arguments;
use super::dispatch::{Cpu, Exit, Handler, Next};
use super::returns;
use crate::object::{Frame, FrameFlags, FrameInfoWord, Results};
use crate::value::{Slot, Tag};
use crate::{Call, Error, OpenRequest, Result, Step, Then, Vm};

/// A native function, with the operands of any call.
pub(super) struct CallNative;

impl Handler for CallNative {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        let (arguments, results) = (cpu.arguments(), cpu.results());
        call(cpu, arguments, results, |cpu| cpu.miss())
    }
}

/// Calls a native function. If the value is none, `otherwise` gets the instruction.
#[inline(always)]
pub(super) fn call(
    cpu: Cpu,
    Arguments { function, count }: Arguments,
    results: Results,
    otherwise: impl FnOnce(Cpu) -> Exit,
) -> Exit {
    if !cpu.has_frame_room() {
        return cpu.slow_path();
    }
    let (frame, base, info) = (cpu.frame.callee(), function.add(1), FrameInfoWord::new(results));
    let (callee, thread) = (function.get(), cpu.vm.thread);
    let native = match callee.tag() {
        Tag::Native => {
            let native = callee.as_native().expect("the tag says so");
            frame.start_native(native, base, info);
            native
        }
        Tag::NativeClosure => {
            let closure = callee.as_native_closure().expect("the tag says so");
            frame.start_closure(closure, base, info);
            closure.native
        }
        _ => return otherwise(cpu),
    };
    let (frame, vm) = (cpu.suspend_frame(), cpu.vm);
    thread.frame.set(frame);
    thread.top.set(base.add(count));
    vm.fuel -= 1;
    let step = match (native.run)(Call::of(vm)) {
        Ok(step) => step,
        Err(error) => return retry(vm, error, count),
    };
    go_on(vm, step)
}

/// Enters the native function of `frame` again, now that a Lua function has returned `result` to
/// it. This spares a callback two trips through the driver.
#[inline(always)]
pub(super) fn resume_with_one(vm: &mut Vm, frame: Frame, result: Slot) -> Exit {
    let thread = vm.thread;
    let Some(on_result) = frame.native().on_result.filter(|_| !thread.is_hooked()) else {
        thread.top.set(result.add(1));
        return resume(vm, frame);
    };
    thread.frame.set(frame);
    thread.top.set(result);
    vm.fuel -= 1;
    match on_result(OpenRequest::new(vm), result.get()) {
        Ok(Step::CONTINUE) if !vm.needs_driver() => run_top_frame(vm),
        Ok(step) => go_on(vm, step),
        Err(error) => conclude(vm, Err(error)),
    }
}

/// As [`resume_with_one`], for any number of results, which are in place.
#[inline(never)]
pub(super) fn resume(vm: &mut Vm, frame: Frame) -> Exit {
    let (thread, info) = (vm.thread, frame.info.get());
    thread.frame.set(frame);
    if info.has(FrameFlags::BOUNDARY) || info.step() == Then::RETURN.step || vm.needs_driver() {
        return Exit::Reload;
    }
    let native = frame.native();
    if native.is_hidden || thread.is_hooked() {
        return Exit::Reload;
    }
    thread.end_request(frame);
    vm.fuel -= 1;
    match (native.run)(Call::of(vm)) {
        Ok(step) => go_on(vm, step),
        Err(error) => conclude(vm, Err(error)),
    }
}

/// Does what the native function of the top frame has decided.
#[inline(always)]
fn go_on(vm: &mut Vm, step: Step) -> Exit {
    // The function may have moved the stack and the frames, or switched threads.
    let thread = vm.thread;
    if vm.needs_driver() || thread.is_hooked() {
        return conclude(vm, Ok(step));
    }
    let frame = thread.frame.get();
    match step.returned() {
        Some(1) if frame.results() <= Results::fixed(1) => {
            frame.base.get().sub(1).set(thread.top.get().sub(1).get());
            Cpu::resume(vm, frame.caller())
        }
        Some(_) if frame.results() == Results::fixed(0) => Cpu::resume(vm, frame.caller()),
        Some(count) => returns::leave(vm, frame, thread.top.get().sub(count), count),
        None if step == Step::CONTINUE => run_top_frame(vm),
        None => conclude(vm, Ok(step)),
    }
}

/// Goes on after a request or a switch.
#[inline(never)]
fn run_top_frame(vm: &mut Vm) -> Exit {
    let frame = vm.thread.frame.get();
    if frame.is_lua() {
        return Cpu::resume(vm, frame);
    }
    if frame.info.get().step() == Then::RETURN.step && !frame.has(FrameFlags::REQUEST) {
        let first = frame.request_slot();
        return returns::leave(vm, frame, first, vm.thread.top.get().since(first));
    }
    Exit::Reload
}

#[cold]
#[inline(never)]
fn retry(vm: &mut Vm, error: Error, arguments: usize) -> Exit {
    let outcome = vm.retry_native(error, arguments);
    conclude(vm, outcome)
}

#[cold]
#[inline(never)]
fn conclude(vm: &mut Vm, outcome: Result<Step>) -> Exit {
    vm.conclude_native(outcome).unwrap_or_else(|error| {
        vm.throw(error);
        Exit::Reload
    })
}
