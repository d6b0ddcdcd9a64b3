//! Calls from C into Lua, and how errors, yields and waits get past them.
//!
//! Each has a boundary frame. An [`Interruption`] turns that into an ordinary frame, whose next step
//! hands the call's outcome to the continuation of the C function below it.

use std::cell::Cell;

use crate::interpreter::{self, Exit};
use crate::limits::{MAX_NATIVE_DEPTH, NATIVE_DEPTH_RESERVE};
use crate::machine::driver::DriveOutcome;
use crate::object::{Frame, FrameFlags, FrameInfoWord, Results};
use crate::value::Slot;
use crate::{Call, Decision, Error, Native, Result, Then, Thread, Vm};

/// The step at which a C function goes on in its continuation.
pub const CONTINUATION_STEP: u8 = 1;

// The steps of the boundary. They follow those of `Reason`.
const CATCHING: u8 = 10;
const PASSING: u8 = 11;

static CALL_FROM_C: Native = Native::new("call from C", enter_continuation).hidden();

/// What becomes of an error in a call from C.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Errors {
    /// The call is unwound, and fails.
    Caught,
    /// As `Caught`, once the message handler in this slot has seen the error.
    Handled(usize),
    /// The call fails with its frames still there. The running native function must return that
    /// error at once, so that a handler further out sees where it arose.
    Passed,
}

/// Why a call from C has ended with no results.
#[derive(Debug)]
pub enum Interruption {
    /// See [`Errors`].
    Error(Error),
    /// The running coroutine yields its slots from this position up.
    Yield(usize, Then),
    /// The task waits.
    Wait,
}

fn enter_continuation(call: &mut Call) -> Result<Decision> {
    let frame = call.top_frame();
    let caller = frame.caller();
    caller.wait_at(frame.request_slot(), Then::step(CONTINUATION_STEP));
    if frame.has(FrameFlags::FAILED) {
        caller.set(FrameFlags::FAILED);
    }
    call.thread.frame.set(caller);
    Ok(Decision::CONTINUE)
}

impl Frame {
    /// Whether this is a boundary, but not that of a call or a resume from C.
    pub(crate) fn returns_to_rust(self) -> bool {
        self.has(FrameFlags::BOUNDARY) && !matches!(self.info.get().step(), CATCHING | PASSING)
    }

    /// Whether this is the boundary of a call with [`Errors::Passed`], which no kill is unwinding.
    pub(crate) fn passes_errors(self) -> bool {
        self.has(FrameFlags::BOUNDARY)
            && self.info.get().step() == PASSING
            && !self.has(FrameFlags::ABORTED)
    }

    fn clear(self, flags: u16) {
        self.info.update(|info| info.without(flags));
    }
}

impl Thread {
    /// Whether a coroutine can yield from where it is.
    pub fn is_yieldable(self) -> bool {
        self.fixed_yield_barriers() == 0
    }

    /// The barriers that no continuation gets past.
    pub(super) fn fixed_yield_barriers(self) -> u16 {
        let continuable = self.c_thread().map_or(0, |record| record.continuable_calls.get());
        self.yield_barriers.get() - continuable
    }
}

impl Vm {
    /// As [`Vm::call`], for C code that has no continuation. [SAFE POINT]
    #[inline(always)]
    pub fn call_from_c(&mut self, arguments: usize, errors: Errors) -> Result<usize> {
        let thread = self.thread;
        let index = self.open_c_boundary(arguments + 1, errors)?;
        self.drive_call(arguments);
        if errors == Errors::Passed
            && let Some(Interruption::Error(error)) = self.take_interruption()
        {
            self.detach_c_boundary(thread, index);
            return Err(error);
        }
        self.close_c_boundary()
    }

    /// As [`Vm::call_from_c`], for the running C function, with a yield or a wait allowed. After
    /// either, the function must at once return what [`Call::continue_interruption`] gives. It is
    /// then entered at [`CONTINUATION_STEP`], with a `Cell` of `continuation` as its state.
    /// [SAFE POINT]
    pub fn call_with_continuation<K: Copy + 'static>(
        &mut self,
        arguments: usize,
        errors: Errors,
        continuation: K,
    ) -> std::result::Result<usize, Interruption> {
        let thread = self.thread;
        let record = thread.c_thread().expect("C code runs in this thread");
        let index = self.open_c_boundary(arguments + 1, errors).map_err(Interruption::Error)?;
        record.continuable_calls.update(|count| count + 1);
        self.entry.continuable_levels += 1;
        let interruption = match self.drive_call(arguments) {
            DriveOutcome::Returned => self.take_interruption(),
            _ => Some(Interruption::Wait),
        };
        self.entry.continuable_levels -= 1;
        record.continuable_calls.update(|count| count - 1);
        let Some(interruption) = interruption else {
            return self.close_c_boundary().map_err(Interruption::Error);
        };
        self.detach_c_boundary(thread, index);
        if !matches!(interruption, Interruption::Error(_))
            && let Err(error) = self.keep_continuation(thread, index - 1, continuation)
        {
            // With no continuation to go on in, the C function can only be unwound.
            thread.frame_at(index).clear(FrameFlags::PROTECTED);
            return Err(Interruption::Error(error));
        }
        Err(interruption)
    }

    /// Makes a `Cell` of `continuation` the state of a frame.
    fn keep_continuation<K: Copy + 'static>(
        &mut self,
        thread: Thread,
        index: usize,
        continuation: K,
    ) -> Result<()> {
        let frame = thread.frame_at(index);
        if let Some(state) = frame.state()
            && let Some(kept) = state.get::<Cell<K>>()
        {
            kept.set(continuation);
            return Ok(());
        }
        let state = self.ignoring_memory_limit(|vm| vm.userdata(Cell::new(continuation), 0))?;
        self.heap.collector.touch(thread);
        frame.set_state(state);
        Ok(())
    }

    #[inline(always)]
    fn drive_call(&mut self, arguments: usize) -> DriveOutcome {
        let function = self.thread.top.get().sub(arguments + 1);
        if !interpreter::try_call(self, function, arguments) {
            let info = FrameInfoWord::new(Results::NATIVE);
            return self.drive_from(move |vm| vm.begin_call(function, info));
        }
        match interpreter::run(self) {
            Exit::Suspend => DriveOutcome::Pending,
            Exit::SlowPath => self.drive_from(Vm::step),
            _ if self.top_frame().has(FrameFlags::BOUNDARY) => DriveOutcome::Returned,
            _ => self.drive_from(|_| Ok(())),
        }
    }

    /// Does `first`, and then runs until a boundary is on top or the task waits.
    #[inline(never)]
    pub(super) fn drive_from(&mut self, first: impl FnOnce(&mut Vm) -> Result<()>) -> DriveOutcome {
        if let Err(error) = first(self) {
            self.throw(error);
        }
        self.drive()
    }

    /// Pushes a boundary that waits for a call in the last `slots` slots, and returns its index.
    /// If it cannot, those slots are removed. [SAFE POINT]
    #[inline(always)]
    pub(super) fn open_c_boundary(&mut self, slots: usize, errors: Errors) -> Result<usize> {
        let thread = self.thread;
        assert!(slots <= self.top(), "the function and its arguments are on the stack");
        self.guard_slots();
        if !self.can_nest() || thread.native_depth() >= MAX_NATIVE_DEPTH || !thread.has_frame_room()
        {
            self.make_c_boundary_room(slots)?;
        }
        let function = thread.top.get().sub(slots);
        let (base, step, handler) = match errors {
            Errors::Caught => (function, CATCHING, 0),
            Errors::Passed => (function, PASSING, 0),
            Errors::Handled(n) => {
                let handler = self.place(n).filter(|&handler| handler <= function);
                (handler.expect("the handler is below the function"), CATCHING, FrameFlags::HANDLER)
            }
        };
        let info = FrameInfoWord::new(Results::NATIVE)
            .waiting(Then::step(step).protected().no_yield())
            .with(FrameFlags::BOUNDARY | FrameFlags::WAITING | handler)
            .at(step, function.since(base));
        let frame = thread.frame.get().callee();
        frame.start_native(&CALL_FROM_C, base, info);
        thread.frame.set(frame);
        thread.depth.update(|depth| depth + 1);
        thread.yield_barriers.update(|count| count + 1);
        self.entry.nesting += 1;
        self.entry.levels += 1;
        Ok(thread.frame_index(frame))
    }

    #[cold]
    fn make_c_boundary_room(&mut self, slots: usize) -> Result<()> {
        let (thread, depth) = (self.thread, self.thread.native_depth());
        // Message handlers go on from the limit itself, so only that exact depth fails at first.
        let room = if depth >= MAX_NATIVE_DEPTH + NATIVE_DEPTH_RESERVE {
            Err(Error::unhandleable())
        } else if depth == MAX_NATIVE_DEPTH || !self.can_nest() {
            Err(Error::runtime("C stack overflow"))
        } else {
            self.make_call_room(thread.top.get(), 0, None).map(drop)
        };
        room.inspect_err(|_| thread.top.update(|top| top.sub(slots)))
    }

    /// Pops the boundary that the driver has returned to, and gives its outcome.
    #[inline(always)]
    pub(super) fn close_c_boundary(&mut self) -> Result<usize> {
        let (thread, frame) = (self.thread, self.top_frame());
        self.leave_level();
        frame.base.set(frame.request_slot());
        let outcome = self.boundary_outcome(frame);
        thread.end_request(frame);
        thread.frame.set(frame.caller());
        outcome
    }

    /// Makes a boundary an ordinary frame, whose native stack is about to be unwound.
    #[cold]
    fn detach_c_boundary(&mut self, thread: Thread, index: usize) {
        let frame = thread.frame_at(index);
        self.leave_level();
        thread.yield_barriers.update(|count| count - 1);
        let protection = if frame.info.get().step() == PASSING { FrameFlags::PROTECTED } else { 0 };
        frame.clear(FrameFlags::BOUNDARY | FrameFlags::NO_YIELD | protection);
    }

    #[inline(always)]
    fn leave_level(&mut self) {
        self.entry.nesting -= 1;
        self.entry.levels -= 1;
        // A budget that ran out in there could not be acted on.
        if self.entry.budget.is_some_and(|budget| budget <= 0) {
            self.poll_soon();
        }
    }

    /// Makes the driver return to the innermost call from C, by marking the top frame as a boundary.
    #[cold]
    pub(crate) fn interrupt_c_call(&mut self, interruption: Interruption) {
        let thread = self.thread;
        thread.c_thread().expect("C code runs in this thread").interruption.set(Some(interruption));
        self.top_frame().set(FrameFlags::BOUNDARY);
        self.poll_soon();
    }

    /// Undoes [`Vm::interrupt_c_call`], if that is why the driver has returned.
    #[inline(always)]
    fn take_interruption(&mut self) -> Option<Interruption> {
        let interruption = self.thread.c_thread()?.interruption.take()?;
        self.top_frame().clear(FrameFlags::BOUNDARY);
        Some(interruption)
    }

    /// Starts a yield if only calls with a continuation are in its way, and returns whether it has.
    #[cold]
    pub(crate) fn yield_past_c_calls(&mut self, first: Slot, then: Then) -> bool {
        let is_allowed = self.thread.is_yieldable() && self.entry.kill.is_none();
        if is_allowed {
            self.interrupt_c_call(Interruption::Yield(self.thread.position(first), then));
        }
        is_allowed
    }
}

impl Call {
    /// What a C function returns once `interruption` has unwound its native stack.
    pub fn continue_interruption(&mut self, interruption: Interruption) -> Result<Decision> {
        match interruption {
            // A memory error would have the top frame's function called again.
            Interruption::Error(error) if error.is_memory() => {
                self.heap.demand_collection();
                Err(Error::value(self.error_value(error)))
            }
            Interruption::Error(error) => Err(error),
            Interruption::Yield(position, then) => {
                let first = self.thread.slot_at(position);
                self.yield_values(first, then).map(|()| Decision::CONTINUE)
            }
            Interruption::Wait => Ok(Decision::SUSPEND),
        }
    }

    /// Makes a `Cell` of `continuation` the state of the running function.
    pub fn set_continuation<K: Copy + 'static>(&mut self, continuation: K) -> Result<()> {
        let thread = self.thread;
        self.keep_continuation(thread, thread.frame_count() - 1, continuation)
    }
}
