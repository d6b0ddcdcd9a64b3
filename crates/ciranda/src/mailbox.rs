//! How handles, wakers and other threads reach a VM without access to it.
//!
//! They leave a message, which the VM reads at its next entry. Nothing is dropped or woken while
//! the mailbox is locked, since either may post again.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use ciranda_vm::Anchor;
use parking_lot::Mutex;

use crate::Cx;
use crate::tasks::scheduler::TaskKey;

pub(crate) enum Message {
    Wake(TaskKey),
    /// The host has let go of this task.
    Abandon(TaskKey),
    Run(Box<dyn FnOnce(&mut Cx) + Send>),
}

#[derive(Default)]
pub(crate) struct Mailbox {
    has_releases: AtomicBool,
    has_messages: AtomicBool,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    releases: Vec<Anchor>,
    messages: Vec<Message>,
    /// The drivers that wait for something to do.
    drivers: Vec<Waker>,
    closed: bool,
}

impl Mailbox {
    pub(crate) fn release(&self, anchor: Anchor) {
        let mut contents = self.contents.lock();
        if !contents.closed {
            contents.releases.push(anchor);
            self.has_releases.store(true, Ordering::Relaxed);
        }
    }

    #[inline]
    pub(crate) fn has_releases(&self) -> bool {
        self.has_releases.load(Ordering::Relaxed)
    }

    pub(crate) fn take_releases(&self, release: impl FnMut(Anchor)) {
        let mut contents = self.contents.lock();
        self.has_releases.store(false, Ordering::Relaxed);
        contents.releases.drain(..).for_each(release);
    }

    /// Leaves a message, unless the VM is gone.
    pub(crate) fn post(&self, message: Message) {
        let mut contents = self.contents.lock();
        if contents.closed {
            drop(contents);
            return;
        }
        contents.messages.push(message);
        self.has_messages.store(true, Ordering::Relaxed);
        let drivers = mem::take(&mut contents.drivers);
        drop(contents);
        drivers.into_iter().for_each(Waker::wake);
    }

    #[inline]
    pub(crate) fn has_messages(&self) -> bool {
        self.has_messages.load(Ordering::Relaxed)
    }

    pub(crate) fn take_messages(&self) -> Vec<Message> {
        let mut contents = self.contents.lock();
        self.has_messages.store(false, Ordering::Relaxed);
        mem::take(&mut contents.messages)
    }

    /// Has the next message wake `driver`. False if one is here already.
    pub(crate) fn wait(&self, driver: &Waker) -> bool {
        let driver = driver.clone();
        let mut contents = self.contents.lock();
        let is_empty = contents.messages.is_empty();
        if is_empty && !contents.drivers.iter().any(|known| known.will_wake(&driver)) {
            contents.drivers.push(driver);
        }
        is_empty
    }

    pub(crate) fn wake_drivers(&self) {
        let drivers = mem::take(&mut self.contents.lock().drivers);
        drivers.into_iter().for_each(Waker::wake);
    }

    /// Discards what is here and whatever comes later.
    pub(crate) fn close(&self) {
        let closed = Contents { closed: true, ..Contents::default() };
        let discarded = mem::replace(&mut *self.contents.lock(), closed);
        drop(discarded);
    }
}
