//! Lets any number of tasks wait on one socket, pipe or process, of which tokio wakes only one waker.
//!
//! All are woken together, and each tries its operation again.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

use ciranda::internal::tasks::{self, TaskKey};
use ciranda_vm::{Call, Result, Step};
use parking_lot::Mutex;

use crate::wait::{self, Outside, Wait};

/// After this many operations in a row that needed no wait, the other tasks get a turn.
const MAX_STREAK: u8 = 64;

/// What one try of a system call costs.
const FUEL_PER_POLL: usize = 200;

#[derive(Default)]
struct Shared {
    /// By the order in which they came.
    wakers: Mutex<BTreeMap<u64, Waker>>,
    /// Whether a wake has come since the last poll began.
    was_woken: AtomicBool,
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        self.was_woken.store(true, SeqCst);
        let mut wakers = self.wakers.lock();
        while let Some((_, waker)) = wakers.pop_first() {
            waker.wake();
        }
    }
}

pub(super) struct Watchers {
    shared: Arc<Shared>,
    waker: Waker,
    arrivals: Cell<u64>,
    streak: Cell<u8>,
}

impl Default for Watchers {
    fn default() -> Self {
        let shared = Arc::<Shared>::default();
        Self { waker: shared.clone().into(), shared, arrivals: Cell::new(0), streak: Cell::new(0) }
    }
}

/// The result of trying an operation.
pub(super) enum Attempt<T> {
    Done(io::Result<T>),
    /// Return this. The native function is entered again, and tries again.
    Parked(Step),
}

struct Watching {
    description: &'static str,
    shared: Arc<Shared>,
    arrival: u64,
}

impl Outside for Watching {
    fn describe(&self) -> &'static str {
        self.description
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        self.shared.wakers.lock().remove(&self.arrival);
    }
}

/// Begins a native function that uses [`Watchers::attempt`].
pub(super) fn begin(call: &mut Call) -> Result<()> {
    wait::current_key(call)?;
    wait::take(call).end(call);
    Ok(())
}

impl Watchers {
    /// Polls once, and parks the running task if the operation is not ready.
    pub fn attempt<T>(
        &self,
        call: &mut Call,
        description: &'static str,
        poll: impl FnOnce(&mut Context) -> Poll<io::Result<T>>,
    ) -> Result<Attempt<T>> {
        let waiter = wait::current(call)?;
        call.commit();
        call.charge(FUEL_PER_POLL);
        let streak = self.streak.replace(0);
        if streak == MAX_STREAK {
            return wait::give_way(call).map(Attempt::Parked);
        }
        self.shared.was_woken.store(false, SeqCst);
        match super::enter().map(|_tokio| poll(&mut Context::from_waker(&self.waker))) {
            Ok(Poll::Ready(outcome)) => {
                self.streak.set(streak + 1);
                Ok(Attempt::Done(outcome))
            }
            Ok(Poll::Pending) => {
                let watching = self.watch(call, waiter.key, description);
                wait::park(call, waiter, Wait::Outside(Box::new(watching))).map(Attempt::Parked)
            }
            Err(error) => Ok(Attempt::Done(Err(error))),
        }
    }

    fn watch(&self, call: &mut Call, task: TaskKey, description: &'static str) -> Watching {
        let arrival = self.arrivals.replace(self.arrivals.get() + 1);
        let waker = tasks::waker(call, task);
        self.shared.wakers.lock().insert(arrival, waker);
        // A wake between the poll and now found nobody to wake.
        if self.shared.was_woken.load(SeqCst) {
            tasks::wake(call, task);
        }
        Watching { description, shared: self.shared.clone(), arrival }
    }

    pub fn wake_all(&self) {
        self.waker.wake_by_ref();
    }
}
