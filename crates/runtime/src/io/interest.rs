//! Settles the race between work on another thread and the cancelling of the task that asked for it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

const HAS_EFFECTS: u8 = 1;
const GIVEN_UP: u8 = 1 << 1;

/// Whether a task still wants an operation.
#[derive(Default)]
pub(super) struct Interest(AtomicU8);

impl Interest {
    /// For the task: sees that the operation has no more effects. False if it is having some now.
    pub fn give_up(&self) -> bool {
        self.0.fetch_or(GIVEN_UP, SeqCst) & HAS_EFFECTS == 0
    }

    /// For the work: fails if the task has given up.
    pub fn check(&self) -> io::Result<()> {
        if self.0.load(SeqCst) & GIVEN_UP == 0 { Ok(()) } else { Err(given_up()) }
    }

    /// For the task: makes work that it cannot give up, even before that has started.
    pub fn insist<T>(self: Arc<Self>, effects: impl FnOnce() -> T) -> impl FnOnce() -> T {
        self.0.fetch_or(HAS_EFFECTS, SeqCst);
        move || {
            let outcome = effects();
            self.0.fetch_and(!HAS_EFFECTS, SeqCst);
            outcome
        }
    }

    /// Does `effects` unless the task has given up. The task cannot end until they are done.
    pub fn commit<T>(&self, effects: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        self.0.compare_exchange(0, HAS_EFFECTS, SeqCst, SeqCst).map_err(|_| given_up())?;
        let outcome = effects();
        self.0.fetch_and(!HAS_EFFECTS, SeqCst);
        outcome
    }
}

/// Its kind is not `Interrupted`, at which `write_all` and its like try again.
fn given_up() -> io::Error {
    io::Error::other("cancelled")
}
