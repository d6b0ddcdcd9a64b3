//! Calls from Rust into Lua: the one place where the machine nests on the native stack.
//!
//! A boundary frame catches every error and kill, and the driver returns when it is on top again.
//! Nothing can yield or suspend across one.

use super::Activity;
use super::driver::DriveOutcome;
use crate::heap::Heap;
use crate::interpreter::{self, Exit};
use crate::limits::{MAX_NATIVE_DEPTH, MAX_STACK_SLOTS, NATIVE_DEPTH_RESERVE, STACK_RESERVE_SLOTS};
use crate::object::{Frame, FrameFlags, FrameInfoWord, Results, ThreadState};
use crate::value::Slot;
use crate::{Call, Decision, Error, MetaCall, Native, Result, Then, Thread, Value, Vm};

/// Slots that a host's thread starts with.
const HOST_SLOTS: usize = 24;

/// Why Rust calls Lua. It is the step of the boundary frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    Host = 1,
    Hook,
    Finalizer,
}

fn never_entered(_: &mut Call) -> Result<Decision> {
    Err(Error::plain("a boundary cannot be called"))
}

static BOUNDARY: Native = Native::new("boundary", never_entered).hidden();

/// What a traceback shows below a task's function, as the reference shows its own caller.
pub(super) static TASK_BOUNDARY: Native = Native::new("?", never_entered).opaque();

/// A thread on which a host keeps values and makes calls.
pub(crate) fn host_thread(heap: &mut Heap) -> Result<Thread> {
    let thread = Thread::new(heap, Value::NIL, HOST_SLOTS)?;
    thread.make_root();
    thread.set_state(ThreadState::Active);
    thread.push_boundary(&BOUNDARY, thread.top.get());
    Ok(thread)
}

impl Thread {
    /// Pushes a boundary frame, for which there is room.
    #[inline(always)]
    pub(super) fn push_boundary(self, native: &'static Native, base: Slot) -> Frame {
        let frame = self.frame.get().callee();
        frame.start_native(
            native,
            base,
            FrameInfoWord::new(Results::NATIVE).with(FrameFlags::BOUNDARY),
        );
        self.frame.set(frame);
        frame
    }
}

impl Frame {
    /// Why Rust called in here, if this is a boundary.
    pub(crate) fn boundary_reason(self) -> Option<Reason> {
        let reasons = [Reason::Host, Reason::Hook, Reason::Finalizer].into_iter();
        reasons
            .filter(|_| self.has(FrameFlags::BOUNDARY))
            .find(|&reason| reason as u8 == self.info.get().step())
    }
}

impl Vm {
    /// Calls the function below the top `arguments` slots. They are all replaced by its results,
    /// whose number is returned, or removed if it fails. [SAFE POINT]
    #[inline]
    pub fn call(&mut self, arguments: usize) -> Result<usize> {
        self.call_inline(arguments)
    }

    /// [`Vm::call`], copied into a caller that makes many calls. [SAFE POINT]
    #[inline(always)]
    pub fn call_inline(&mut self, arguments: usize) -> Result<usize> {
        assert!(arguments < self.top(), "the function and its arguments are on the stack");
        self.call_nested(Reason::Host, arguments)
    }

    /// Makes a deferred call, and returns its first result. [SAFE POINT]
    pub fn call_meta(&mut self, call: MetaCall) -> Result<Value> {
        let top = self.top();
        self.push_all(call.values())?;
        self.call(call.values().len() - 1)?;
        let result = self.slot(top + 1);
        self.truncate(top);
        Ok(result)
    }

    /// Calls a hook or finaliser above the top, with the thread's hook paused. [SAFE POINT]
    pub(crate) fn call_aside(
        &mut self,
        reason: Reason,
        function: Value,
        arguments: &[Value],
    ) -> Result<()> {
        let thread = self.thread;
        let top = thread.position(thread.top.get());
        self.reserve(1 + arguments.len())?;
        thread.push(function);
        self.push_all(arguments)?;
        let was_paused = self.pause_hook(thread);
        // The error that may be on its way to the host is not this call's business.
        let tracebacks = (self.take_tracebacks(), std::mem::take(&mut self.is_error_escaping));
        // One more level, so that even on an idle VM it is not taken for the host's own call.
        self.entry.levels += 1;
        let outcome = self.call_nested(reason, arguments.len());
        self.entry.levels -= 1;
        self.end_kill_if_outermost();
        if self.entry.kill.is_none() {
            (self.tracebacks, self.is_error_escaping) = tracebacks;
        }
        self.resume_hook(thread, was_paused);
        thread.top.set(thread.slot_at(top));
        outcome.map(drop)
    }

    /// Whether a finaliser that started now would have its fair share of the limits.
    pub(crate) fn has_room_for_finalizer(&self) -> bool {
        self.entry.kill.is_none()
            && self.can_nest()
            && self.thread.native_depth() < MAX_NATIVE_DEPTH - 8
            && self.thread.position(self.thread.top.get()) < MAX_STACK_SLOTS - STACK_RESERVE_SLOTS
    }

    /// As [`Vm::call`], but resumes `coroutine`, which is below the arguments. The results are
    /// what it yields or returns. [SAFE POINT]
    #[inline]
    pub fn call_resume(&mut self, coroutine: Thread, arguments: usize) -> Result<usize> {
        assert!(arguments < self.top(), "the coroutine and its arguments are on the stack");
        self.nest(
            Reason::Host,
            arguments,
            #[inline(always)]
            |vm, thread, _, base| interpreter::try_resume(vm, thread, coroutine, base, arguments),
            move |vm, base| vm.resume(coroutine, base.add(1), Then::step(Reason::Host as u8)),
        )
    }

    #[inline(always)]
    fn call_nested(&mut self, reason: Reason, arguments: usize) -> Result<usize> {
        self.nest(
            reason,
            arguments,
            #[inline(always)]
            |vm, thread, boundary, function| {
                interpreter::try_run_call(vm, thread, boundary, function, arguments)
            },
            |vm, function| vm.begin_call(function, FrameInfoWord::new(Results::NATIVE)),
        )
    }

    /// Opens a boundary at the slot below the arguments, and drives what `start` begins there.
    /// `try_run` is its common case, which goes straight to the interpreter.
    #[inline(always)]
    fn nest(
        &mut self,
        reason: Reason,
        arguments: usize,
        try_run: impl FnOnce(&mut Vm, Thread, Frame, Slot) -> Option<Exit>,
        start: impl FnOnce(&mut Vm, Slot) -> Result<()>,
    ) -> Result<usize> {
        let thread = self.thread;
        let (boundary, base) = self.open_boundary(reason, thread.top.get().sub(arguments + 1))?;
        let activity = self.begin_activity(Activity::Lua);
        self.check_rooting();
        match try_run(self, thread, boundary, base) {
            None => self.drive_after(move |vm| start(vm, base)),
            Some(Exit::SlowPath) => self.drive_after(Vm::step),
            Some(_) if self.thread.frame.get().has(FrameFlags::BOUNDARY) => {}
            Some(_) => self.drive_after(|_| Ok(())),
        }
        debug_assert!(self.thread == thread);
        self.begin_activity(activity);
        self.heap.collector.forget_held();

        let frame = thread.frame.get();
        self.entry.nesting -= 1;
        self.entry.levels -= 1;
        let outcome = if frame.has(FrameFlags::FAILED) {
            let error = self.boundary_error(frame);
            thread.end_request(frame);
            Err(error)
        } else {
            // The request is as `open_boundary` made it, and its frame is not used again.
            thread.depth.update(|depth| depth - 1);
            thread.yield_barriers.update(|count| count - 1);
            Ok(thread.top.get().since(frame.base.get()))
        };
        thread.frame.set(frame.caller());
        // A budget that ran out in here could not be acted on.
        if self.entry.budget.is_some_and(|budget| budget <= 0) {
            self.poll_soon();
        }
        outcome
    }

    /// Does `first`, and then runs until the boundary is on top again.
    #[inline(never)]
    fn drive_after(&mut self, first: impl FnOnce(&mut Vm) -> Result<()>) {
        if let Err(error) = first(self) {
            self.throw(error);
        }
        let ending = self.drive();
        debug_assert!(ending == DriveOutcome::Returned);
    }

    /// Keeps the Lua code that is about to run from changing the slots of the running native
    /// function, which may have borrowed from them. Only a crafted binary chunk leaves an upvalue
    /// open on a register that it has passed as an argument.
    #[inline(always)]
    pub(super) fn guard_slots(&mut self) {
        #[inline(never)]
        fn close_upvalues(vm: &mut Vm) {
            if let Some(frame) = vm.thread.frames().next().filter(|frame| !frame.is_lua()) {
                vm.thread.close_upvalues(&mut vm.heap, frame.base.get());
            }
        }
        if self.thread.first_open.get().is_some() {
            close_upvalues(self);
        }
    }

    /// Pushes a boundary frame that waits for a call at `base`, and returns it and where `base` is then.
    #[inline(always)]
    fn open_boundary(&mut self, reason: Reason, mut base: Slot) -> Result<(Frame, Slot)> {
        let thread = self.thread;
        self.guard_slots();
        if !self.can_nest()
            || thread.native_depth() >= MAX_NATIVE_DEPTH + NATIVE_DEPTH_RESERVE
            || !thread.has_frame_room()
        {
            base = self.make_boundary_room(base)?;
        }
        let then = Then::step(reason as u8).protected().no_yield();
        let info = FrameInfoWord::new(Results::NATIVE).waiting(then);
        let frame = thread.frame.get().callee();
        frame.start_native(&BOUNDARY, base, info.with(FrameFlags::BOUNDARY | FrameFlags::WAITING));
        thread.frame.set(frame);
        thread.depth.update(|depth| depth + 1);
        thread.yield_barriers.update(|count| count + 1);
        self.entry.nesting += 1;
        self.entry.levels += 1;
        Ok((frame, base))
    }

    /// Returns where `base` is once there is room for a boundary. If there is none, the slots from
    /// `base` up are removed.
    #[cold]
    fn make_boundary_room(&mut self, base: Slot) -> Result<Slot> {
        let thread = self.thread;
        let position = thread.position(base);
        let room = if !self.can_nest() {
            Err(Error::runtime("C stack overflow"))
        } else if thread.native_depth() >= MAX_NATIVE_DEPTH + NATIVE_DEPTH_RESERVE {
            Err(Error::unhandleable())
        } else {
            self.make_call_room(base, 0, None)
        };
        room.map_err(|error| {
            thread.top.set(thread.slot_at(position));
            Error::value(self.error_value(error))
        })
    }

    /// The number of results above a boundary that the driver has returned to, or its error.
    #[inline(always)]
    pub(super) fn boundary_outcome(&mut self, boundary: Frame) -> Result<usize> {
        let (thread, base) = (self.thread, boundary.base.get());
        match boundary.has(FrameFlags::FAILED) {
            false => Ok(thread.top.get().since(base)),
            true => Err(self.boundary_error(boundary)),
        }
    }

    #[cold]
    fn boundary_error(&mut self, boundary: Frame) -> Error {
        let base = boundary.base.get();
        self.thread.top.set(base);
        match self.entry.kill.filter(|_| boundary.has(FrameFlags::ABORTED)) {
            Some(reason) => {
                // The kill goes on outward, whatever the Rust code in between makes of the error.
                self.entry.must_abort = true;
                self.poll_soon();
                self.end_kill_if_outermost();
                Error::kill(reason)
            }
            None if self.is_memory_error(base.get()) => {
                self.heap.demand_collection();
                Error::memory()
            }
            None => Error::value(base.get()).arrived_in(self.thread),
        }
    }

    fn end_kill_if_outermost(&mut self) {
        if self.entry.levels == 0 && self.entry.kill.is_some() {
            self.end_kill();
        }
    }
}
