//! Channels that receive from the operating system.

use std::sync::{Arc, Weak};
use std::task::Waker;

use ciranda_vm::{Result, Userdata, Vm};
use parking_lot::Mutex;

use super::Object;
use super::message::Message;
use super::shared::{Contents, Shared};

/// How many values wait in such a channel. Later ones are dropped.
const CAPACITY: usize = 16;

/// Sends to a channel from any thread, without keeping it alive.
pub(crate) struct Feed(Weak<Mutex<Contents>>);

/// A channel at which a wait is never a deadlock, and what sends to it.
pub(crate) fn new_fed(vm: &mut Vm) -> Result<(Userdata, Feed)> {
    let shared = Shared::new();
    let feed = Feed(Arc::downgrade(&shared.0));
    let mut contents = shared.0.lock();
    (contents.queues.capacity, contents.is_fed) = (CAPACITY, true);
    drop(contents);
    super::cycles::register(&shared.0);
    Ok((Object::new(vm, 0, shared.into())?.0, feed))
}

impl Feed {
    pub fn is_open(&self) -> bool {
        self.0.upgrade().is_some_and(|contents| !contents.lock().queues.is_closed)
    }

    /// Sends `text` if there is room. False if the channel is closed or gone.
    pub fn offer(&self, text: &str) -> bool {
        let Some(contents) = self.0.upgrade() else { return false };
        let Contents { queues, messages, .. } = &mut *contents.lock();
        if !queues.is_closed && messages.len() < CAPACITY {
            messages.push_back(Message::text(text));
            queues.call_waiters(messages.len(), Waker::wake);
        }
        !queues.is_closed
    }
}
