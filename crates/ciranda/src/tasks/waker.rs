//! Waking a task, from the VM's own thread or from any other.

use std::sync::Arc;
use std::task::{Wake, Waker};

use super::scheduler::TaskKey;
use crate::mailbox::{Mailbox, Message};
use crate::panics;
use crate::state::State;

struct TaskWaker {
    key: TaskKey,
    mailbox: Arc<Mailbox>,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.mailbox.post(Message::Wake(self.key));
    }
}

impl State {
    pub(crate) fn waker(&self, key: TaskKey) -> Waker {
        let new = || Arc::new(TaskWaker { key, mailbox: self.mailbox.clone() }).into();
        match self.scheduler.borrow_mut().waker_of(key) {
            Some(waker) => waker.get_or_insert_with(new).clone(),
            None => Waker::noop().clone(),
        }
    }

    pub(crate) fn wake(&self, key: TaskKey) {
        self.scheduler.borrow_mut().wake(key);
        self.rouse_other_drivers();
    }

    /// In a shared universe, a driver on another thread may be waiting for what has just happened.
    pub(crate) fn rouse_other_drivers(&self) {
        if self.shared.get() {
            panics::contain(|| self.mailbox.wake_drivers());
        }
    }
}
