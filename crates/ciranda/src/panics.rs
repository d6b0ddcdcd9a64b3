//! Carries a host's panic round the VM.
//!
//! No panic unwinds through the VM. It is caught where the VM calls the host, the running script
//! is killed, and the panic goes on where the host called the VM.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    static PAYLOAD: Cell<Option<Box<dyn Any + Send>>> = const { Cell::new(None) };
    /// Whether there is a payload. With no destructor, this is the cheaper one to read.
    static PENDING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a host's code. If it panics, the panic is kept for [`resume`] and the result is `None`.
#[inline(always)]
pub(crate) fn contain<R>(body: impl FnOnce() -> R) -> Option<R> {
    panic::catch_unwind(AssertUnwindSafe(body)).map_err(keep).ok()
}

#[cold]
fn keep(payload: Box<dyn Any + Send>) {
    if PENDING.get() {
        // The first panic is the cause. Dropping this payload could panic yet again.
        std::mem::forget(payload);
    } else {
        PENDING.set(PAYLOAD.try_with(|kept| kept.set(Some(payload))).is_ok());
    }
}

#[inline]
pub(crate) fn is_pending() -> bool {
    PENDING.get()
}

/// Goes on with the kept panic, if there is one.
#[inline]
pub(crate) fn resume() {
    #[cold]
    fn unwind() {
        PENDING.set(false);
        // A second panic while unwinding would abort the process.
        if let Ok(Some(payload)) = PAYLOAD.try_with(Cell::take)
            && !std::thread::panicking()
        {
            panic::resume_unwind(payload);
        }
    }
    if is_pending() {
        unwind();
    }
}
