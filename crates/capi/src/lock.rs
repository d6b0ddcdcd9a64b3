//! The lock of a state that a C host shares among OS threads: `ciranda_setlock` of `ciranda.h`.
//!
//! Each function of the API holds it. It is released while C code runs, while the library blocks,
//! and for a moment after each slice of fuel.

use std::ffi::c_int;
use std::sync::Arc;

use ciranda_vm::UniverseLock;

use crate::landing;
use crate::state::State;
use crate::types::Opaque;

type Hook = unsafe extern "C" fn(Opaque);

/// A host's two functions, and their argument.
#[derive(Clone, Copy)]
pub(crate) struct Lock {
    lock: Hook,
    unlock: Hook,
    data: Opaque,
}

// SAFETY: the host gave the functions to be called from any OS thread.
unsafe impl Send for Lock {}
// SAFETY: as above.
unsafe impl Sync for Lock {}

impl Lock {
    pub(crate) fn lock(&self) {
        // SAFETY: the host gave the function and its argument together.
        unsafe { (self.lock)(self.data) }
    }

    pub(crate) fn unlock(&self) {
        // SAFETY: as in `lock`.
        unsafe { (self.unlock)(self.data) }
    }
}

impl UniverseLock for Lock {
    fn release(&self) {
        self.unlock();
    }

    fn acquire(&self) {
        if !landing::take_kept_lock() {
            self.lock();
        }
    }

    fn hand_off_due(&self) -> bool {
        true
    }

    fn hand_off(&self) {
        self.unlock();
        self.lock();
    }
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn ciranda_setlock(
    state: State,
    lock: Option<Hook>,
    unlock: Option<Hook>,
    data: Opaque,
) -> c_int {
    let universe = state.universe();
    let Some((lock, unlock)) = lock.zip(unlock) else { return 0 };
    if universe.has_lock() || universe.has_threads.get() || state.callee().is_some() {
        return 0;
    }
    let lock = Lock { lock, unlock, data };
    state.read(|vm| vm.set_universe_lock(Some(Arc::new(lock))));
    state.record().require_lock();
    universe.lock.set(lock).is_ok().into()
}
