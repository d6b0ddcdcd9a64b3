//! Errors: finding the frame that catches one, its message handler, and `__close` on the way.
//!
//! A kill or a cancel is an *abort*. It passes every `pcall` and closes each thread of the chain,
//! innermost first, until it reaches the boundary where Rust called in.

use super::Reason;
use super::foreign::Interruption;
use crate::limits::{KILL_GRACE_FUEL, MAX_ESCAPED_THREADS};
use crate::object::{Frame, FrameFlags, FrameInfoWord, Results, ThreadState};
use crate::{Call, Decision, Error, ErrorKind, Kill, Native, Result, Then, Thread, Value, Vm};

const HANDLER_ERROR: &[u8] = b"error in error handling";

/// Calls a message handler above the frames that failed, and then unwinds with its result.
pub(super) static HANDLE: Native = Native::new("message handler", |call| {
    if call.step() == 0 {
        return call.request_from(1, Then::step(1).no_yield());
    }
    let error = call.take_result();
    call.catch(error).map(|()| Decision::CONTINUE)
})
.hidden();

/// The only frame of a thread whose pending variables are being closed. Its step is an [`Ending`].
pub(super) static CLOSE: Native = Native::new("close", finish_closing).hidden();

/// What follows when a thread has been closed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    /// The thread before it gets the error, if there is one.
    Report = 1,
    /// The thread before it is aborted in turn.
    Abort,
}

fn finish_closing(call: &mut Call) -> Result<Decision> {
    let (has_failed, is_abort) = (call.failed(), call.step() == Ending::Abort as u8);
    let error = call.take_result();
    call.retire_thread();
    if is_abort {
        call.abort(error)?;
    } else if has_failed {
        return Err(Error::value(error));
    }
    Ok(Decision::CONTINUE)
}

impl Thread {
    /// Pops frames until `count` are left.
    fn pop_frames_to(self, count: usize) {
        while self.frame_count() > count {
            let frame = self.frame.get();
            self.end_request(frame);
            self.frame.set(frame.caller());
        }
    }
}

impl Vm {
    /// Raises `error` in the running thread.
    #[cold]
    pub(crate) fn throw(&mut self, error: Error) {
        self.heap.units.drop_native_frames();
        self.split_counted_block();
        let Err(mut error) = self.begin_error_trap(error) else { return };
        // Each failure here has used up a variable to close, a level of depth or the handler.
        while let Err(next) = self.raise(error) {
            error = next;
        }
    }

    fn raise(&mut self, error: Error) -> Result<()> {
        let may_handle = match *error.kind() {
            ErrorKind::Killed(reason) => return self.kill(reason),
            ErrorKind::Unhandleable => false,
            ErrorKind::Memory => {
                // What filled the heap is often garbage once this has unwound.
                self.heap.demand_collection();
                true
            }
            _ => true,
        };
        let catcher = self.catcher();
        if catcher.is_some_and(Frame::passes_errors) {
            self.interrupt_c_call(Interruption::Error(error));
            return Ok(());
        }
        let error = self.error_value(error);
        if may_handle && self.is_handler_error(error) {
            self.has_handler_failed = false;
        }
        match catcher {
            Some(catcher)
                if catcher.has(FrameFlags::HANDLER)
                    && may_handle
                    && !self.is_memory_error(error) =>
            {
                let handler = catcher.base.get().get();
                self.begin_call_of(&[(&HANDLE).into(), handler, error], Results::NATIVE)
            }
            _ => self.catch(error),
        }
    }

    fn catcher(&self) -> Option<Frame> {
        self.thread.frames().find(|frame| frame.has(FrameFlags::PROTECTED))
    }

    /// The value that a script sees for `error`.
    pub fn error_value(&mut self, error: Error) -> Value {
        let string = match error.kind() {
            ErrorKind::Value(value) => return *value,
            ErrorKind::Memory => Err(error),
            ErrorKind::Unhandleable => {
                self.has_handler_failed = true;
                self.string(HANDLER_ERROR)
            }
            ErrorKind::Killed(reason) => self.string(reason.to_string().as_bytes()),
            ErrorKind::Message { text, level } => {
                // Naming a culprit may have taken a search of all the code, or of all the globals.
                self.poll_soon();
                let mut message = match *level {
                    Some(0) => self.instruction_position(),
                    Some(level) => self.position(level),
                    None => Vec::new(),
                };
                message.extend_from_slice(text);
                self.string(&message)
            }
        };
        #[cfg(feature = "stress")]
        if string.is_err() {
            self.heap.stressor.has_raised_memory_error = true;
        }
        string.unwrap_or(self.names.out_of_memory).into()
    }

    /// Whether `error` says that a message handler has failed, and is not just a script's text.
    pub fn is_handler_error(&self, error: Value) -> bool {
        self.has_handler_failed && error.as_str().is_some_and(|it| it.as_bytes() == HANDLER_ERROR)
    }

    pub(crate) fn is_memory_error(&self, error: Value) -> bool {
        error.raw_equals(self.names.out_of_memory.into())
    }

    /// Unwinds to the nearest protected frame. With none, the thread fails and keeps its frames.
    fn catch(&mut self, error: Value) -> Result<()> {
        let thread = self.thread;
        let Some(catcher) = self.catcher() else {
            if thread.is_root() {
                self.note_escape(thread);
                return self.close_thread(Some(error), Ending::Report);
            }
            thread.make_extras(&mut self.heap).error.set(error);
            thread.set_state(ThreadState::Failed);
            self.switch_to_resumer();
            return Err(Error::value(error));
        };
        if (catcher.returns_to_rust() || catcher.has(FrameFlags::TRACED))
            && !catcher.has(FrameFlags::FAILED)
        {
            self.note_traceback();
        }
        self.is_error_escaping &=
            catcher.info.get().step() == Then::WRAP_RETURN.step || catcher.native().is_hidden;
        self.unwind_to(catcher, error)
    }

    fn unwind_to(&mut self, catcher: Frame, error: Value) -> Result<()> {
        let thread = self.thread;
        thread.pop_frames_to(thread.frame_index(catcher) + 1);
        catcher.set(FrameFlags::FAILED);
        self.recover(error)
    }

    /// Closes the next variable above the top frame's request. When none is left, the error is
    /// that request's result.
    pub(super) fn recover(&mut self, error: Value) -> Result<()> {
        let (thread, catcher) = (self.thread, self.top_frame());
        let level = catcher.request_slot();
        thread.close_upvalues(&mut self.heap, level);
        if let Some(variable) = thread.pop_closable_from(level) {
            let call = self.closing_call(variable.get(), error);
            thread.top.set(variable.add(1));
            self.push(error)?;
            return self.begin_call_of(call.values(), Results::RECOVER);
        }
        thread.top.set(level);
        if let Err(worse) = self.push(error) {
            thread.end_request(catcher);
            return Err(worse);
        }
        thread.end_overflow(&mut self.heap);
        Ok(())
    }

    /// Drops all frames of the running thread and closes its pending variables with `error`.
    pub(crate) fn close_thread(&mut self, error: Option<Value>, ending: Ending) -> Result<()> {
        let thread = self.thread;
        thread.pop_frames_to(0);
        let (frame, base) = (thread.frame_at(0), thread.slot_at(1));
        frame.start_native(&CLOSE, base, FrameInfoWord::new(Results::NATIVE));
        thread.frame.set(frame);
        thread.begin_request(frame, base, Then::step(ending as u8).protected().no_yield())?;
        if error.is_some() {
            frame.set(FrameFlags::FAILED);
        }
        self.recover(error.into())
    }

    /// Closes the main thread's pending variables and then the VM, from wherever a script has asked
    /// to exit. No Lua code may be returned to afterwards. [SAFE POINT]
    pub fn close_for_exit(&mut self) {
        let root = self.entry.root;
        let mut error = Value::NIL;
        while let Some(variable) = root.pop_closable_from(root.stack.get()) {
            let call = self.closing_call(variable.get(), error);
            if let Err(failure) =
                self.call_aside(Reason::Host, call.values()[0], &call.values()[1..])
            {
                error = self.error_value(failure);
                self.anchor(error);
            }
        }
        // The finaliser that asked, if one did, never goes on.
        self.heap.collector.is_finalizing = false;
        self.close();
    }

    fn kill(&mut self, reason: Kill) -> Result<()> {
        if self.entry.kill.is_none() {
            self.note_traceback();
            self.settle_fuel();
            self.entry.kill = Some(reason);
            self.entry.grace = KILL_GRACE_FUEL;
        }
        self.entry.must_abort = false;
        let error = self.error_value(Error::kill(reason));
        self.abort(error)
    }

    /// Unwinds the whole chain to its boundary. Once a kill's grace is spent, nothing is closed.
    pub(super) fn abort(&mut self, error: Value) -> Result<()> {
        let skips_handlers = self.entry.kill.is_some() && self.entry.grace <= 0;
        loop {
            let thread = self.thread;
            let boundary = thread.frames().find(|frame| frame.has(FrameFlags::BOUNDARY));
            let level = boundary.map_or(thread.stack.get(), Frame::request_slot);
            while skips_handlers && thread.pop_closable_from(level).is_some() {}
            if let Some(boundary) = boundary {
                boundary.set(FrameFlags::ABORTED);
                return self.unwind_to(boundary, error);
            }
            if thread.has_closable_from(level) {
                return self.close_thread(Some(error), Ending::Abort);
            }
            self.retire_thread();
        }
    }

    /// Records where the error that is about to reach the host arose.
    fn note_traceback(&mut self) {
        if !std::mem::take(&mut self.is_error_escaping) {
            self.tracebacks.clear();
        }
        for thread in self.thread.chain() {
            let traceback = self.charged_traceback(thread);
            self.tracebacks.push(traceback);
            if thread.frames().any(Frame::returns_to_rust) {
                break;
            }
        }
    }

    /// Records where an error arose in `failed`, if it will go on from here to the host.
    pub(crate) fn note_escape(&mut self, failed: Thread) {
        let next = if failed.is_root() { self.entry.root.link.get() } else { Some(self.thread) };
        let mut frames = next.into_iter().flat_map(Thread::chain).flat_map(Thread::frames);
        let is_passing_on = |frame: Frame| {
            frame.info.get().step() == Then::WRAP_RETURN.step || frame.passes_errors()
        };
        let catcher =
            frames.find(|&frame| frame.has(FrameFlags::PROTECTED) && !is_passing_on(frame));
        if catcher
            .is_some_and(|catcher| catcher.returns_to_rust() || catcher.has(FrameFlags::TRACED))
        {
            if !std::mem::replace(&mut self.is_error_escaping, true) {
                self.tracebacks.clear();
            }
            // A `__close` method on the way can start ever more threads that fail.
            if self.tracebacks.len() < MAX_ESCAPED_THREADS {
                let traceback = self.charged_traceback(failed);
                self.tracebacks.push(traceback);
            }
        }
    }

    /// The tracebacks of the error that a call or task has just returned: that of the thread where
    /// it arose, and then those of the threads that it escaped into.
    pub fn take_tracebacks(&mut self) -> Vec<crate::Traceback> {
        std::mem::take(&mut self.tracebacks)
    }
}
