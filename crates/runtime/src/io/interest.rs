//! Settles the race between work on another thread and the cancelling of the task that asked for it.

use std::io;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

const WANTED: u8 = 0;
const HAS_EFFECTS: u8 = 1;
const GIVEN_UP: u8 = 2;

/// Whether a task still wants an operation.
#[derive(Default)]
pub(super) struct Interest(AtomicU8);

impl Interest {
    /// For the task: sees that the operation has no more effects. False if it is having some now.
    pub fn give_up(&self) -> bool {
        self.0.compare_exchange(WANTED, GIVEN_UP, SeqCst, SeqCst) != Err(HAS_EFFECTS)
    }

    /// For the work: fails if the task has given up.
    pub fn check(&self) -> io::Result<()> {
        if self.0.load(SeqCst) == GIVEN_UP {
            Err(io::ErrorKind::Interrupted.into())
        } else {
            Ok(())
        }
    }

    /// Does `effects` unless the task has given up. The task cannot end until they are done.
    pub fn commit<T>(&self, effects: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let begun = self.0.compare_exchange(WANTED, HAS_EFFECTS, SeqCst, SeqCst);
        begun.map_err(|_| io::ErrorKind::Interrupted)?;
        let outcome = effects();
        self.0.store(WANTED, SeqCst);
        outcome
    }
}
