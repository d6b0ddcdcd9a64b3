//! How wakers, handles and other threads reach a scheduler without access to its VM.
//!
//! They leave a message, which the next step reads. Nothing is dropped or woken while the inbox is
//! locked, since either may post again.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Wake, Waker};

use ciranda_vm::Vm;
use parking_lot::Mutex;

use crate::TaskKey;
use crate::family::FamilyId;

/// Work for whoever has the VM. It must not panic.
type Job = Box<dyn FnOnce(&mut Vm) + Send>;

pub(crate) enum Message {
    Wake(TaskKey),
    CancelFamily(TaskKey),
    Run(Job),
}

/// The messages for one scheduler.
#[derive(Default)]
pub struct Inbox {
    has_messages: AtomicBool,
    has_cancels: AtomicBool,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    messages: Vec<Message>,
    /// The drivers that wait for something to do, each under its number.
    drivers: Vec<(u64, Waker)>,
    drivers_numbered: u64,
    is_closed: bool,
}

impl Inbox {
    /// Asks for a task to be cancelled, together with its family.
    pub fn cancel_family(&self, founder: TaskKey) {
        self.post(Message::CancelFamily(founder));
    }

    /// Has `job` done by whoever next runs tasks. It must not panic.
    pub fn run(&self, job: impl FnOnce(&mut Vm) + Send + 'static) {
        self.post(Message::Run(Box::new(job)));
    }

    /// Whether a message waits to be read.
    #[inline]
    pub fn has_messages(&self) -> bool {
        self.has_messages.load(Relaxed)
    }

    /// Wakes every driver that sleeps.
    pub fn wake_drivers(&self) {
        let drivers = mem::take(&mut self.contents.lock().drivers);
        drivers.into_iter().for_each(|(_, waker)| waker.wake());
    }

    /// Discards what is here and whatever comes later.
    pub fn close(&self) {
        let closed = Contents { is_closed: true, ..Contents::default() };
        let discarded = mem::replace(&mut *self.contents.lock(), closed);
        drop(discarded);
    }

    fn post(&self, message: Message) {
        let mut contents = self.contents.lock();
        if contents.is_closed {
            drop(contents);
            return;
        }
        if let Message::CancelFamily(_) = message {
            self.has_cancels.store(true, Relaxed);
        }
        contents.messages.push(message);
        self.has_messages.store(true, Relaxed);
        let drivers = mem::take(&mut contents.drivers);
        drop(contents);
        drivers.into_iter().for_each(|(_, waker)| waker.wake());
    }

    pub(crate) fn take_messages(&self) -> Vec<Message> {
        let mut contents = self.contents.lock();
        self.has_messages.store(false, Relaxed);
        self.has_cancels.store(false, Relaxed);
        mem::take(&mut contents.messages)
    }

    /// The founders of `family` that unread messages ask to cancel.
    pub(crate) fn cancels_in(&self, family: FamilyId) -> Vec<TaskKey> {
        if !self.has_cancels.load(Relaxed) {
            return Vec::new();
        }
        let contents = self.contents.lock();
        let keys = contents.messages.iter().filter_map(|message| match *message {
            Message::CancelFamily(key) if key.family == family => Some(key),
            _ => None,
        });
        keys.collect()
    }

    /// Has the next message wake `waker`. Returns a number for [`Inbox::remove_driver`], or `None`
    /// if a message is here already.
    pub(crate) fn add_driver(&self, waker: &Waker) -> Option<u64> {
        let waker = waker.clone();
        let contents = &mut *self.contents.lock();
        if !contents.messages.is_empty() {
            return None;
        }
        contents.drivers_numbered += 1;
        contents.drivers.push((contents.drivers_numbered, waker));
        Some(contents.drivers_numbered)
    }

    pub(crate) fn remove_driver(&self, number: u64) {
        let mut contents = self.contents.lock();
        let position = contents.drivers.iter().position(|driver| driver.0 == number);
        let removed = position.map(|position| contents.drivers.swap_remove(position));
        drop(contents);
        drop(removed);
    }

    /// A waker for the task of `key`.
    pub(crate) fn waker(self: &Arc<Self>, key: TaskKey) -> Waker {
        Arc::new(TaskWaker { key, inbox: self.clone() }).into()
    }
}

struct TaskWaker {
    key: TaskKey,
    inbox: Arc<Inbox>,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.inbox.post(Message::Wake(self.key));
    }
}
