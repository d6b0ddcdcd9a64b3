//! Telling a host of each switch between threads.

use super::boundary::TASK_BOUNDARY;
use crate::object::{Frame, ThreadFlags, ThreadState};
use crate::{Function, Thread, Vm};

pub(crate) type SwitchObserver = Box<dyn FnMut(&Switch)>;

/// Control is about to pass from one thread to another.
pub struct Switch {
    /// The thread that has it.
    pub from: Thread,
    /// The thread that gets it.
    pub to: Thread,
    /// The [identities](Vm::identity) of the two.
    pub identities: [u64; 2],
    /// [`Vm::fuel_used`] at this moment.
    pub fuel_used: u64,
}

impl Switch {
    /// The function that the second thread is about to call, if it has not started.
    pub fn unstarted_body(&self) -> Option<Function> {
        let is_task_entry =
            |frame: Frame| !frame.is_lua() && std::ptr::eq(frame.native(), &TASK_BOUNDARY);
        let slot = match self.to.state() {
            ThreadState::Fresh => self.to.stack.get(),
            _ => self.to.frames().next().filter(|&frame| is_task_entry(frame))?.base.get(),
        };
        slot.get().as_function()
    }
}

impl Vm {
    /// Sets what is told of every switch. While there is one, the interpreter makes none itself.
    pub fn set_switch_observer(&mut self, observer: Option<SwitchObserver>) {
        self.slow_switch_flags &= !ThreadFlags::ANY;
        self.slow_switch_flags |= if observer.is_some() { ThreadFlags::ANY } else { 0 };
        self.switch_observer = observer;
    }

    /// A switch goes unreported if there is no memory for the identities.
    #[cold]
    pub(super) fn report_switch(&mut self, to: Thread) {
        let (from, fuel_used) = (self.thread, self.fuel_used());
        let identities = [from, to].map(|thread| self.identity(thread.into()));
        if let ([Ok(Some(first)), Ok(Some(second))], Some(observer)) =
            (identities, &mut self.switch_observer)
        {
            observer(&Switch { from, to, identities: [first, second], fuel_used });
            self.after_host_call();
        }
    }
}
