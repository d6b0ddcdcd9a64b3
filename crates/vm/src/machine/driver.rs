//! The loop that runs the top frame, whatever kind it is, until Rust code must have control.

use crate::interpreter::{self, Exit};
use crate::object::{Frame, FrameFlags};
use crate::{Call, Decision, Error, Result, Then, Vm};

/// Why the driver returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DriveOutcome {
    /// The top frame is the boundary where Rust called in.
    Returned,
    /// A native function has suspended the task.
    Pending,
    /// The task's budget is used up.
    OutOfFuel,
}

impl Vm {
    #[inline]
    pub(super) fn drive(&mut self) -> DriveOutcome {
        loop {
            match self.run_until_error() {
                Ok(ending) => return ending,
                Err(error) => self.throw(error),
            }
        }
    }

    #[inline]
    fn run_until_error(&mut self) -> Result<DriveOutcome> {
        while !self.thread.frame.get().has(FrameFlags::BOUNDARY) {
            match self.run_top_frame()? {
                Some(Exit::SlowPath) => self.step()?,
                Some(Exit::Suspend) => return Ok(DriveOutcome::Pending),
                Some(_) => {}
                None => return Ok(DriveOutcome::OutOfFuel),
            }
        }
        Ok(DriveOutcome::Returned)
    }

    /// Lets the collector work, and runs the top frame. `None` if the task is preempted instead.
    #[inline(always)]
    pub(crate) fn run_top_frame(&mut self) -> Result<Option<Exit>> {
        self.safe_point()?;
        if self.out_of_fuel() {
            self.sample_running_code();
            if self.poll()? {
                return Ok(None);
            }
            self.sample_for_baseline();
        }
        let frame = self.thread.frame.get();
        let exit = if !frame.is_lua() {
            let outcome = self.enter_native(frame);
            self.conclude_native(outcome)?
        } else if self.thread.is_hooked() && !self.can_interpret_hooked(frame) {
            self.begin_hooked_instruction()?
        } else {
            interpreter::run(self)
        };
        self.heap.collector.forget_held();
        Ok(Some(exit))
    }

    /// Runs the next step of the native function whose frame is the top one.
    #[inline(always)]
    fn enter_native(&mut self, frame: Frame) -> Result<Decision> {
        let thread = self.thread;
        let top = thread.top.get();
        let outcome = match frame.info.get().step() {
            0 => {
                let arguments = top.since(frame.base.get());
                let outcome = self.run_native(frame.native());
                outcome.or_else(|error| self.retry_native(error, arguments))
            }
            step => {
                thread.end_request(frame);
                if step == Then::RETURN.step {
                    return Ok(Decision::returning(top.since(frame.request_slot())));
                }
                self.run_native(frame.native())
            }
        };
        self.charge(1);
        outcome
    }

    /// Gives a native function that ran out of memory before it had any effect one more try.
    #[cold]
    pub(crate) fn retry_native(&mut self, error: Error, arguments: usize) -> Result<Decision> {
        let thread = self.thread;
        let has_frame = thread.frame_count() > 0;
        let frame = thread.frame.get();
        let is_untouched = has_frame
            && !frame.is_lua()
            && frame.info.get().step() == 0
            && !frame.has(FrameFlags::COMMITTED);
        if !error.is_memory() || !is_untouched || !thread.has_room(frame.base.get(), arguments) {
            return Err(error);
        }
        thread.top.set(frame.base.get().add(arguments));
        self.collect_without_finalizers()?;
        (thread.frame.get().native().run)(Call::of(self))
    }

    /// Does what a native function has decided.
    #[inline(always)]
    pub(crate) fn conclude_native(&mut self, outcome: Result<Decision>) -> Result<Exit> {
        let step = outcome?;
        if let Some(count) = step.returned() {
            self.finish_call(self.thread.top.get().sub(count), count)?;
        }
        Ok(if step == Decision::SUSPEND { Exit::Suspend } else { Exit::Reload })
    }
}
