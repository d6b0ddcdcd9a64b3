//! The common cases of a call or a resume from Rust, and of the yield that answers one.
//!
//! Rust has pushed a boundary frame, which is the running thread's top one.

use std::marker::PhantomData;

use super::calls::{OPEN_COUNT, fits};
use super::coroutines::{Yield, takes};
use super::dispatch::{Cpu, Exit, Handler, Next, run_from};
use super::returns::deliver;
use crate::builtins::YIELD;
use crate::limits::MAX_NATIVE_DEPTH;
use crate::object::{Frame, FrameFlags, FrameInfoWord, Results, ThreadFlags, ThreadState};
use crate::value::Slot;
use crate::{Then, Thread, Vm};

/// Pushes the frame of the Lua function in `function`, if it can take its `count` arguments just as
/// they are. Returns whether it has, so that [`super::run`] can follow.
#[inline(always)]
pub(crate) fn try_call(vm: &mut Vm, function: Slot, count: usize) -> bool {
    let thread = vm.thread;
    push_frame(vm, thread, thread.frame.get(), function, count).is_some()
}

/// As [`try_call`], and then runs it. `caller` is the top frame of `thread`, the running one.
#[inline(always)]
pub(crate) fn try_run_call(
    vm: &mut Vm,
    thread: Thread,
    caller: Frame,
    function: Slot,
    count: usize,
) -> Option<Exit> {
    push_frame(vm, thread, caller, function, count).map(run_from)
}

#[inline(always)]
fn push_frame(
    vm: &mut Vm,
    thread: Thread,
    caller: Frame,
    function: Slot,
    count: usize,
) -> Option<Cpu<'_>> {
    let (closure, base, frame) = (function.get().as_closure()?, function.add(1), caller.callee());
    if !fits(thread, closure, base, count.min(u8::MAX.into()))
        || frame == thread.frames_end.get()
        || thread.is_hooked()
        || vm.needs_driver()
    {
        return None;
    }
    let ip = closure.proto.entry.get();
    frame.start_lua(closure, base, FrameInfoWord::new(Results::NATIVE));
    frame.set_ip(ip);
    thread.frame.set(frame);
    vm.fuel -= 1;
    Some(Cpu { vm, ip, registers: base, frame })
}

/// Resumes `coroutine` with the `count` values above `base`, if Lua code of its has yielded.
/// `resumer` is the running thread.
#[inline(always)]
pub(crate) fn try_resume(
    vm: &mut Vm,
    resumer: Thread,
    coroutine: Thread,
    base: Slot,
    count: usize,
) -> Option<Exit> {
    let parked = coroutine.frame.get();
    let depth = resumer.native_depth() + 1;
    if coroutine.header.has(vm.slow_switch_flags | ThreadFlags::ROOT)
        || coroutine.state() != ThreadState::Yielded
        || parked.info.get().step() != Then::RETURN.step
        || !takes(coroutine, parked, count)
        || depth + coroutine.depth.get() >= MAX_NATIVE_DEPTH
        || vm.needs_driver()
    {
        return None;
    }
    resumer.top.set(base);
    coroutine.inherited_depth.set(depth);
    coroutine.link.set(Some(resumer));
    coroutine.set_state(ThreadState::Active);
    coroutine.frame.set(parked.caller());
    deliver(coroutine, parked.base.get().sub(1), parked.results(), base.add(1), count);
    vm.thread = coroutine;
    vm.fuel -= 1;
    let frame = parked.caller();
    Some(run_from(Cpu { vm, ip: frame.ip(), registers: frame.base.get(), frame }))
}

/// `coroutine.yield`, in a coroutine that Rust has resumed before.
pub(super) struct YieldExpectingHost;

impl Handler for YieldExpectingHost {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        if cpu.calls_expected_native()
            && cpu.operands().b != OPEN_COUNT
            && cpu.vm.thread.yield_barriers.get() == 0
            && cpu.has_frame_room()
        {
            return <YieldToHost<Yield>>::run::<N>(cpu);
        }
        cpu.defer_to::<Yield>()
    }
}

/// `coroutine.yield`, where it is allowed and has room. Unless Rust has resumed it, `H` does it.
pub(super) struct YieldToHost<H>(PhantomData<H>);

impl<H: Handler> Handler for YieldToHost<H> {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        let (thread, arguments) = (cpu.vm.thread, cpu.arguments());
        let (base, count) = (arguments.function.add(1), arguments.count);
        let Some(resumer) = thread.link.get().filter(|resumer| {
            !resumer.header.has(cpu.vm.slow_switch_flags)
                && resumer.frame.get().has(FrameFlags::BOUNDARY)
                && resumer.has_room(resumer.top.get(), count)
        }) else {
            return cpu.defer_to::<H>();
        };
        let frame = cpu.suspend_frame();
        frame.start_native(&YIELD, base, FrameInfoWord::new(cpu.results()).waiting(Then::RETURN));
        thread.frame.set(frame);
        thread.top.set(base);
        thread.set_state(ThreadState::Yielded);
        thread.link.set(None);
        deliver(resumer, resumer.top.get(), Results::OPEN, base, count);
        cpu.vm.thread = resumer;
        Exit::Reload
    }
}
