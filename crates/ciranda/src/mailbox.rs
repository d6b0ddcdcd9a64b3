//! How a dropped handle gives its root back without access to its VM.

use std::sync::atomic::{AtomicBool, Ordering};

use ciranda_vm::Anchor;
use parking_lot::Mutex;

/// The roots that the VM releases at its next entry.
#[derive(Default)]
pub(crate) struct Mailbox {
    has_releases: AtomicBool,
    releases: Mutex<Vec<Anchor>>,
}

impl Mailbox {
    pub(crate) fn release(&self, anchor: Anchor) {
        let mut releases = self.releases.lock();
        releases.push(anchor);
        self.has_releases.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn has_releases(&self) -> bool {
        self.has_releases.load(Ordering::Relaxed)
    }

    pub(crate) fn take_releases(&self, release: impl FnMut(Anchor)) {
        let mut releases = self.releases.lock();
        self.has_releases.store(false, Ordering::Relaxed);
        releases.drain(..).for_each(release);
    }
}
