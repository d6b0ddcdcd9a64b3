//! Calls of a native closure that get a frame only if they turn out to need one.
//!
//! Until then the caller's frame is the top one and the thread's top is stale, so the function must
//! not use the VM.

use super::dispatch::{Cpu, Exit, Handler, Next};
use super::natives::{self, CallNative};
use crate::native::RunDirectly;
use crate::object::{Frame, FrameInfoWord, NativeClosure, Results};
use crate::value::Slot;
use crate::{Call, Decision, Result, Userdata, Value, Vm};

/// A call of a native closure that has no frame yet. It is two words, and so stays in registers.
/// Only [`DirectCall::with_frame`] may follow [`DirectCall::open_frame`], and nothing may follow
/// [`DirectCall::finish`].
#[derive(Clone, Copy)]
pub struct DirectCall {
    function: Slot,
    /// The number of arguments, and above it the number of results that the caller wants.
    counts: u32,
}

impl DirectCall {
    #[inline(always)]
    fn closure(self) -> NativeClosure {
        // SAFETY: `CallDirect` has found a native closure in that slot, where it stays until the
        // call has a frame or ends.
        unsafe { self.function.get().as_native_closure().unwrap_unchecked() }
    }

    /// The number of its arguments.
    #[inline(always)]
    pub fn arguments(self) -> usize {
        usize::from(self.counts as u16)
    }

    /// Argument `n`, counting from 1, or nil.
    #[inline(always)]
    pub fn arg(self, n: usize) -> Value {
        if n <= self.arguments() { self.function.add(n).get() } else { Value::NIL }
    }

    /// One of the closure's upvalues, or nil.
    #[inline(always)]
    pub fn upvalue(self, index: usize) -> Value {
        self.closure().upvalue(index).map_or(Value::NIL, Slot::get)
    }

    /// The closure's first upvalue.
    ///
    /// # Safety
    /// It must have one, which is a userdata.
    #[inline(always)]
    pub unsafe fn first_upvalue(self) -> Userdata {
        // SAFETY: passed on from the caller.
        unsafe {
            self.closure().upvalue(0).unwrap_unchecked().get().as_userdata().unwrap_unchecked()
        }
    }

    /// Gives the call its frame, which makes it like any other. It must not have one.
    #[inline(never)]
    pub fn open_frame(self, vm: &mut Vm) {
        let (thread, base) = (vm.thread, self.function.add(1));
        let (frame, results) = (thread.frame.get().callee(), Results((self.counts >> 16) as u16));
        frame.start_closure(self.closure(), base, FrameInfoWord::new(results));
        thread.frame.set(frame);
        thread.top.set(base.add(self.arguments()));
    }

    /// The VM as the function sees it, once it has its frame.
    #[inline(always)]
    pub fn with_frame(self, vm: &mut Vm) -> &mut Call {
        debug_assert!(vm.thread.frame.get().native_closure().is_some());
        Call::of(vm)
    }

    /// Ends a call that has needed no frame.
    #[inline(always)]
    pub fn finish(self, result: Value) -> Result<Decision> {
        self.function.set(result);
        Ok(Decision::FINISHED)
    }
}

#[inline(always)]
fn direct_entry(function: Slot) -> Option<RunDirectly> {
    function.get().as_native_closure()?.native.run_directly
}

#[inline(always)]
fn start(vm: &mut Vm, run: RunDirectly, caller: Frame, call: DirectCall) -> Result<Decision> {
    vm.thread.frame.set(caller);
    vm.fuel -= 1;
    run(vm, call)
}

/// Starts the function in a slot as [`CallDirect`] does, if it can be. There must be room for a frame.
#[inline(always)]
pub(crate) fn start_directly(
    vm: &mut Vm,
    caller: Frame,
    function: Slot,
    count: usize,
    results: Results,
) -> Option<Result<Decision>> {
    let is_plain = results <= Results::fixed(1) && vm.fuel > 0 && !vm.is_sampled();
    let run = direct_entry(function).filter(|_| is_plain)?;
    let counts = count as u32 | u32::from(results.0) << 16;
    Some(start(vm, run, caller, DirectCall { function, counts }))
}

/// A closure whose function takes a [`DirectCall`], with a fixed number of arguments and at most
/// one result.
pub(super) struct CallDirect;

impl Handler for CallDirect {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let operands = cpu.operands();
        let function = cpu.register(operands.a);
        let Some(run) = direct_entry(function) else { return cpu.miss() };
        // The end of a slice is left to the call that has a frame.
        if cpu.vm.fuel <= 0 || !cpu.has_frame_room() {
            return cpu.defer_to::<CallNative>();
        }
        let (frame, vm) = (cpu.frame, cpu.vm);
        frame.set_ip(cpu.ip.add(1));
        let counts = u32::from(operands.b) | u32::from(operands.c) << 16;
        match start(vm, run, frame, DirectCall { function, counts }) {
            Ok(Decision::FINISHED) => Cpu::resume(vm, frame),
            Ok(step) => natives::after_step(vm, step),
            Err(error) => natives::after_error(vm, error),
        }
    }
}
