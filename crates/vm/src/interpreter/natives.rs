//! Calling functions written in Rust, and going on with whatever they decide.

use super::calls::Arguments;
use super::dispatch::{Cpu, Exit, Handler, Next};
use super::returns;
use crate::object::{Frame, FrameFlags, FrameInfoWord, Results};
use crate::value::Slot;
use crate::{Decision, Error, Native, OpenRequest, Result, Then, Vm};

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
    let (frame, vm) = (cpu.frame.callee(), &mut *cpu.vm);
    let Some(native) = push_frame(frame, function, results) else { return otherwise(cpu) };
    cpu.frame.set_ip(cpu.ip.add(1));
    match start(vm, native, frame, function, count) {
        Ok(step) => go_on(vm, step),
        Err(error) => retry(vm, error, count),
    }
}

/// Fills in `frame` for the function in a slot, if that is a native one.
#[inline(always)]
fn push_frame(frame: Frame, function: Slot, results: Results) -> Option<&'static Native> {
    let (callee, base, info) = (function.get(), function.add(1), FrameInfoWord::new(results));
    if let Some(native) = callee.as_native() {
        frame.start_native(native, base, info);
        return Some(native);
    }
    let closure = callee.as_native_closure()?;
    frame.start_closure(closure, base, info);
    Some(closure.native)
}

#[inline(always)]
fn start(
    vm: &mut Vm,
    native: &Native,
    frame: Frame,
    function: Slot,
    count: usize,
) -> Result<Decision> {
    vm.thread.frame.set(frame);
    vm.thread.top.set(function.add(1 + count));
    vm.fuel -= 1;
    vm.run_native(native)
}

/// Runs the first step of the function in a slot, in `frame`, if it is a native one.
#[inline(always)]
pub(crate) fn start_native(
    vm: &mut Vm,
    frame: Frame,
    function: Slot,
    count: usize,
    results: Results,
) -> Option<Result<Decision>> {
    push_frame(frame, function, results).map(|native| start(vm, native, frame, function, count))
}

/// Does what that step has decided, and leaves the rest to the driver.
pub(crate) fn conclude_in_driver(vm: &mut Vm, outcome: Result<Decision>, arguments: usize) -> Exit {
    match outcome {
        Ok(step) => conclude(vm, Ok(step)),
        Err(error) => retry(vm, error, arguments),
    }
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
    match on_result(OpenRequest::new(vm), result.get_argument()) {
        Ok(Decision::CONTINUE) if !vm.needs_driver() => run_top_frame(vm),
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
    match vm.run_native(native) {
        Ok(step) => go_on(vm, step),
        Err(error) => conclude(vm, Err(error)),
    }
}

/// Does what the native function of the top frame has decided.
#[inline(always)]
fn go_on(vm: &mut Vm, step: Decision) -> Exit {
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
        None if step == Decision::CONTINUE => run_top_frame(vm),
        None => conclude(vm, Ok(step)),
    }
}

/// Goes on after a request or a switch.
#[inline(never)]
fn run_top_frame(vm: &mut Vm) -> Exit {
    let frame = vm.thread.frame.get();
    // Compiled code must hear of it, if the thread that it waits for has been left.
    if vm.entry.running.awaited.is_some_and(|it| it.thread != vm.thread) {
        return Exit::Reload;
    }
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
fn conclude(vm: &mut Vm, outcome: Result<Decision>) -> Exit {
    vm.conclude_native(outcome).unwrap_or_else(|error| {
        vm.throw(error);
        Exit::Reload
    })
}

/// Goes on after a direct call that has made its frame.
#[inline(never)]
pub(super) fn after_step(vm: &mut Vm, step: Decision) -> Exit {
    go_on(vm, step)
}

/// The same, if it has failed.
#[inline(always)]
pub(super) fn after_error(vm: &mut Vm, error: Error) -> Exit {
    conclude(vm, Err(error))
}
