//! Resuming and yielding without leaving the interpreter.
//!
//! A thread that is left gets the frame that the native function would have had, so that the
//! machine, the collector and the debug library see no difference.

use super::calls::{Arguments, LuaCall};
use super::dispatch::{Cpu, Exit, Handler, Next};
use super::natives::CallNative;
use super::operand::{A, Source};
use super::returns::{deliver, deliver_success, leave_slowly};
use crate::builtins::{RESUME, WRAPPED, YIELD};
use crate::limits::MAX_NATIVE_DEPTH;
use crate::object::{Frame, FrameInfoWord, Results, ThreadFlags, ThreadState};
use crate::value::Slot;
use crate::{Then, Thread, Value, Vm};

/// `coroutine.resume`.
pub(super) struct Resume;

impl Handler for Resume {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        if !cpu.calls_expected_native() {
            return cpu.miss();
        }
        let arguments = cpu.arguments();
        let Some(coroutine) = arguments.get(1).and_then(Value::as_thread) else {
            return cpu.defer_to::<CallNative>();
        };
        let info = FrameInfoWord::new(cpu.results()).waiting(Then::RESUME_RETURN);
        let base = arguments.function.add(1);
        cpu.descend(coroutine, base, arguments.shifted(), |frame| {
            frame.start_native(&RESUME, base, info);
        })
    }
}

/// A function from `coroutine.wrap`.
pub(super) struct CallWrapped;

impl Handler for CallWrapped {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        let closure = A::get(&cpu).as_native_closure();
        let Some(closure) = closure.filter(|it| std::ptr::eq(it.native, &WRAPPED)) else {
            return cpu.miss();
        };
        let Some(coroutine) = closure.upvalue(0).and_then(|slot| slot.get().as_thread()) else {
            return cpu.defer_to::<CallNative>();
        };
        let info = FrameInfoWord::new(cpu.results()).waiting(Then::WRAP_RETURN);
        let arguments = cpu.arguments();
        let base = arguments.function.add(1);
        cpu.descend(coroutine, base, arguments, |frame| frame.start_closure(closure, base, info))
    }
}

impl Cpu<'_> {
    /// Resumes `coroutine` with `values`. `wait` fills in the resumer's frame, whose slots start at
    /// `base`.
    #[inline(always)]
    fn descend(
        self,
        coroutine: Thread,
        base: Slot,
        values: Arguments,
        wait: impl FnOnce(Frame),
    ) -> Exit {
        let (resumer, first, count) = (self.vm.thread, values.function.add(1), values.count);
        let depth = resumer.native_depth() + 1;
        if coroutine.header.has(self.vm.slow_switch_flags | ThreadFlags::ROOT)
            || depth + coroutine.depth.get() >= MAX_NATIVE_DEPTH
            || !self.has_frame_room()
        {
            return self.defer_to::<CallNative>();
        }
        let switch = |cpu: &mut Cpu| {
            let frame = cpu.suspend_frame();
            wait(frame);
            resumer.frame.set(frame);
            resumer.top.set(base);
            coroutine.inherited_depth.set(depth);
            coroutine.link.set(Some(resumer));
            coroutine.set_state(ThreadState::Active);
            cpu.vm.thread = coroutine;
        };
        let mut cpu = self;
        let parked = coroutine.frame.get();
        if coroutine.state() == ThreadState::Yielded
            && parked.info.get().step() == Then::RETURN.step
            && takes(coroutine, parked, count)
        {
            switch(&mut cpu);
            deliver(coroutine, parked.base.get().sub(1), parked.results(), first, count);
            return Cpu::resume(cpu.vm, parked.caller());
        }
        let body = coroutine.stack.get();
        if coroutine.state() == ThreadState::Fresh
            && coroutine.top.get() == body.add(1)
            && coroutine.has_room(body, 1 + count)
            && LuaCall::plan(coroutine, body.get(), body, count).is_some()
        {
            switch(&mut cpu);
            return start_body(cpu.vm, first, count);
        }
        cpu.defer_to::<CallNative>()
    }
}

/// Calls the body of the thread that has just been switched to, for which there is room.
#[inline(never)]
fn start_body(vm: &mut Vm, first: Slot, count: usize) -> Exit {
    let (thread, body) = (vm.thread, vm.thread.stack.get());
    body.add(1).copy_from(first, count);
    let call = LuaCall::plan(thread, body.get(), body, count).expect("the resumer has planned it");
    call.enter(vm, thread.frame_at(0), body, FrameInfoWord::new(Results::FINISH))
}

/// Whether a call instruction is waiting for the native `frame`, with room for `count` results.
#[inline(always)]
fn takes(thread: Thread, frame: Frame, count: usize) -> bool {
    let results = frame.results();
    results.as_fixed().is_some()
        || results == Results::OPEN && thread.has_room(frame.base.get(), count)
}

/// A thread that is waiting for the running one, and can be given `count` values here.
#[derive(Clone, Copy)]
struct Resumer {
    thread: Thread,
    frame: Frame,
}

impl Resumer {
    #[inline(always)]
    fn of(vm: &Vm, count: usize) -> Option<Resumer> {
        let thread = vm.thread.link.get().filter(|it| !it.header.has(vm.slow_switch_flags))?;
        let frame = thread.frame.get();
        let step = frame.info.get().step();
        let is_resuming = step == Then::RESUME_RETURN.step || step == Then::WRAP_RETURN.step;
        (is_resuming && takes(thread, frame, count)).then_some(Resumer { thread, frame })
    }

    /// Switches to it with the `count` values from `first`, and returns the frame that goes on.
    #[inline(always)]
    fn receive(self, vm: &mut Vm, first: Slot, count: usize) -> Frame {
        let Resumer { thread, frame } = self;
        let (origin, info) = (frame.base.get().sub(1), frame.info.get());
        vm.thread.link.set(None);
        vm.thread = thread;
        if info.step() == Then::RESUME_RETURN.step {
            deliver_success(thread, origin, info.results(), first, count);
        } else {
            deliver(thread, origin, info.results(), first, count);
        }
        frame.caller()
    }
}

/// `coroutine.yield`.
pub(super) struct Yield;

impl Handler for Yield {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        if !cpu.calls_expected_native() {
            return cpu.miss();
        }
        let (thread, Arguments { function, count }) = (cpu.vm.thread, cpu.arguments());
        if thread.yield_barriers.get() > 0 || !cpu.has_frame_room() {
            return cpu.defer_to::<CallNative>();
        }
        let Some(resumer) = Resumer::of(cpu.vm, count) else { return cpu.defer_to::<CallNative>() };
        let (base, info) = (function.add(1), FrameInfoWord::new(cpu.results()));
        let frame = cpu.suspend_frame();
        frame.start_native(&YIELD, base, info.waiting(Then::RETURN));
        thread.frame.set(frame);
        thread.top.set(base);
        thread.set_state(ThreadState::Yielded);
        let frame = resumer.receive(cpu.vm, base, count);
        Cpu::resume(cpu.vm, frame)
    }
}

/// The body of the running thread, in `frame`, returns the `count` values from `first`.
#[inline(never)]
pub(super) fn finish(vm: &mut Vm, frame: Frame, first: Slot, count: usize) -> Exit {
    let thread = vm.thread;
    let Some(resumer) = (!thread.is_root()).then(|| Resumer::of(vm, count)).flatten() else {
        return leave_slowly(vm, frame, first, count);
    };
    let frame = resumer.receive(vm, first, count);
    vm.finish_thread(thread);
    Cpu::resume(vm, frame)
}
