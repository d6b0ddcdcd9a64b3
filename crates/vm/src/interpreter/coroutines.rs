//! Resuming and yielding without leaving the interpreter.
//!
//! A thread that is left gets the frame that the native function would have had, so that the
//! machine, the collector and the debug library see no difference.

use std::marker::PhantomData;

use super::calls::{Arguments, LuaCall};
use super::dispatch::{BurningFuel, Cpu, Exit, Handler, Next};
use super::host::YieldToHost;
use super::natives::CallNative;
use super::operand::{A, Source};
use super::returns::{deliver, leave_slowly};
use crate::builtins::{RESUME, WRAPPED, YIELD};
use crate::limits::MAX_NATIVE_DEPTH;
use crate::object::{Frame, FrameInfoWord, Results, ThreadFlags, ThreadState};
use crate::value::Slot;
use crate::{Then, Thread, Vm};

/// A call that resumes a coroutine.
pub(super) trait Resumption: 'static {
    /// Whether the function is still of this kind.
    fn is_called(cpu: &Cpu) -> bool;

    /// The coroutine, and the values for it.
    fn target(arguments: Arguments) -> Option<(Thread, Arguments)>;

    /// Fills in the frame of the call at `function`.
    fn wait(frame: Frame, function: Slot, info: FrameInfoWord);
}

/// `coroutine.resume`.
pub(super) struct Resume;

impl Resumption for Resume {
    #[inline(always)]
    fn is_called(cpu: &Cpu) -> bool {
        cpu.calls_expected_native()
    }

    #[inline(always)]
    fn target(arguments: Arguments) -> Option<(Thread, Arguments)> {
        Some((arguments.get(1)?.as_thread()?, arguments.shifted()))
    }

    #[inline(always)]
    fn wait(frame: Frame, function: Slot, info: FrameInfoWord) {
        frame.start_native(&RESUME, function.add(1), info.waiting(Then::RESUME_RETURN));
    }
}

/// A function from `coroutine.wrap`.
pub(super) struct Wrapped;

impl Resumption for Wrapped {
    #[inline(always)]
    fn is_called(cpu: &Cpu) -> bool {
        A::get(cpu).as_native_closure().is_some_and(|it| std::ptr::eq(it.native, &WRAPPED))
    }

    #[inline(always)]
    fn target(arguments: Arguments) -> Option<(Thread, Arguments)> {
        let closure = arguments.function.get().as_native_closure()?;
        Some((closure.upvalue(0)?.get().as_thread()?, arguments))
    }

    #[inline(always)]
    fn wait(frame: Frame, function: Slot, info: FrameInfoWord) {
        if let Some(closure) = function.get().as_native_closure() {
            frame.start_closure(closure, function.add(1), info.waiting(Then::WRAP_RETURN));
        }
    }
}

/// Resumes a coroutine that has yielded.
pub(super) struct ResumeYielded<R>(PhantomData<R>);

impl<R: Resumption> Handler for ResumeYielded<R> {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        if !R::is_called(&cpu) {
            return cpu.miss();
        }
        let arguments = cpu.arguments();
        if let Some((coroutine, Arguments { function: below, count })) = R::target(arguments)
            && coroutine.state() == ThreadState::Yielded
            && let parked = coroutine.frame.get()
            && parked.info.get().step() == Then::RETURN.step
            && takes(coroutine, parked, count)
            && cpu.try_switch::<R>(arguments.function, coroutine)
        {
            deliver(coroutine, parked.base.get().sub(1), parked.results(), below.add(1), count);
            return Cpu::resume(cpu.vm, parked.caller());
        }
        cpu.defer_to::<Start<R>>()
    }
}

/// Resumes a coroutine for the first time.
struct Start<R>(PhantomData<R>);

impl<R: Resumption> Handler for Start<R> {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        let arguments = cpu.arguments();
        if let Some((coroutine, Arguments { function: below, count })) = R::target(arguments)
            && coroutine.state() == ThreadState::Fresh
            && let body = coroutine.stack.get()
            && coroutine.top.get() == body.add(1)
            && coroutine.has_room(body, 1 + count)
            && LuaCall::plan(coroutine, body.get(), body, count).is_some()
            && cpu.try_switch::<R>(arguments.function, coroutine)
        {
            return start_body(cpu.vm, below.add(1), count);
        }
        cpu.defer_to::<ResumeScanned<R>>()
    }
}

/// Resumes a coroutine that the collector has scanned since it last ran.
struct ResumeScanned<R>(PhantomData<R>);

impl<R: Resumption> Handler for ResumeScanned<R> {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        if let Some((coroutine, _)) = R::target(cpu.arguments())
            && coroutine.header.has(ThreadFlags::SCANNED)
            && !cpu.vm.needs_driver()
        {
            cpu.vm.heap.collector.touch(coroutine);
            return cpu.continue_as::<ResumeYielded<R>>();
        }
        cpu.defer_to::<CallNative>()
    }
}

impl Cpu<'_> {
    /// Leaves the running thread waiting in the call at `function`, and makes `coroutine` the
    /// running one. Returns false if the machine has to do that.
    #[inline(always)]
    fn try_switch<R: Resumption>(&mut self, function: Slot, coroutine: Thread) -> bool {
        let resumer = self.vm.thread;
        let depth = resumer.native_depth() + 1;
        if coroutine.header.has(self.vm.slow_switch_flags | ThreadFlags::ROOT)
            || depth + coroutine.depth.get() >= MAX_NATIVE_DEPTH
            || !self.has_frame_room()
        {
            return false;
        }
        coroutine.inherited_depth.set(depth);
        let frame = self.frame.callee();
        R::wait(frame, function, FrameInfoWord::new(self.results()));
        self.suspend_frame();
        resumer.frame.set(frame);
        resumer.top.set(function.add(1));
        coroutine.link.set(Some(resumer));
        coroutine.set_state(ThreadState::Active);
        self.vm.thread = coroutine;
        true
    }
}

/// Calls the body of the thread that has just been switched to, for which there is room.
#[inline(never)]
fn start_body(vm: &mut Vm, first: Slot, count: usize) -> Exit {
    let (thread, body) = (vm.thread, vm.thread.stack.get());
    body.add(1).copy_from(first, count);
    let call = LuaCall::plan(thread, body.get(), body, count).expect("the resumer has planned it");
    call.enter::<BurningFuel>(vm, thread.frame_at(0), body, FrameInfoWord::new(Results::FINISH))
}

/// Whether a call instruction is waiting for the native `frame`, with room for `count` results.
#[inline(always)]
pub(super) fn takes(thread: Thread, frame: Frame, count: usize) -> bool {
    let results = frame.results();
    if results.as_fixed().is_some() {
        return true;
    }
    std::hint::cold_path();
    results == Results::OPEN && thread.has_room(frame.base.get(), count)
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
        let (mut origin, mut results) = (frame.base.get().sub(1), frame.results());
        vm.thread.link.set(None);
        vm.thread = thread;
        if frame.info.get().step() == Then::RESUME_RETURN.step {
            origin.set(true);
            (origin, results) = (origin.add(1), results.after_first());
        }
        deliver(thread, origin, results, first, count);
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
        let Some(resumer) = Resumer::of(cpu.vm, count) else {
            return cpu.defer_to::<YieldToHost<CallNative>>();
        };
        let (base, info) = (function.add(1), FrameInfoWord::new(cpu.results()));
        let frame = cpu.suspend_frame();
        frame.start_native(&YIELD, base, info.waiting(Then::RETURN));
        thread.frame.set(frame);
        thread.top.set(base);
        thread.set_state(ThreadState::Yielded);
        let frame = resumer.receive(cpu.vm, base, count);
        if cpu.vm.entry.running.awaited.is_some_and(|it| it.thread == thread) {
            return leave_native_frames(cpu.vm, frame);
        }
        Cpu::resume(cpu.vm, frame)
    }
}

/// Goes on with `frame` from the driver, since compiled code waits for the thread that has been left.
#[cold]
#[inline(never)]
fn leave_native_frames(vm: &mut Vm, frame: Frame) -> Exit {
    vm.stop_at(frame);
    Exit::Reload
}

/// The body of the running thread, in `frame`, returns the `count` values from `first`.
#[inline(never)]
pub(super) fn finish(vm: &mut Vm, frame: Frame, first: Slot, count: usize) -> Exit {
    let is_awaited = vm.entry.running.awaited.is_some_and(|it| it.thread == vm.thread);
    match try_finish(vm, first, count) {
        Some(frame) if is_awaited => leave_native_frames(vm, frame),
        Some(frame) => Cpu::resume(vm, frame),
        None => leave_slowly(vm, frame, first, count),
    }
}

/// Ends the running thread with these values, and returns the frame of its resumer that goes on.
/// `None` if the machine has to do that.
#[inline(always)]
pub(crate) fn try_finish(vm: &mut Vm, first: Slot, count: usize) -> Option<Frame> {
    let thread = Some(vm.thread).filter(|it| !it.is_root())?;
    let frame = Resumer::of(vm, count)?.receive(vm, first, count);
    vm.finish_thread(thread);
    Some(frame)
}
