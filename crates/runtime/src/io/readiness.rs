//! Lets any number of tasks wait on one socket, pipe or process, of which tokio wakes only one waker.
//!
//! All are woken together, and each tries its operation again.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

use ciranda_scheduler::wait::{self, External, Source, Wait};
use ciranda_scheduler::{is_turn_over, scheduler};
use ciranda_vm::{Call, Decision, Result, Then};
use parking_lot::Mutex;

/// What one try of a system call costs.
pub(super) const FUEL_PER_POLL: usize = 200;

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

pub(super) struct Readiness {
    shared: Arc<Shared>,
    waker: Waker,
    arrivals: Cell<u64>,
}

impl Default for Readiness {
    fn default() -> Self {
        let shared = Arc::<Shared>::default();
        Self { waker: shared.clone().into(), shared, arrivals: Cell::new(0) }
    }
}

/// The result of trying an operation.
pub(super) enum Attempt<T> {
    Done(io::Result<T>),
    /// Return this. The native function is entered again, and tries again.
    Suspended(Decision),
}

/// A place among the wakers, until it is dropped.
struct Registration {
    shared: Arc<Shared>,
    arrival: u64,
}

impl Registration {
    fn set(&self, waker: &Waker) {
        self.shared.wakers.lock().insert(self.arrival, waker.clone());
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.shared.wakers.lock().remove(&self.arrival);
    }
}

struct Watching {
    description: &'static str,
    registration: Registration,
    waker: Waker,
    on_cancel: Box<dyn Fn() -> bool>,
}

impl External for Watching {
    fn description(&self) -> &'static str {
        self.description
    }

    fn cancel(&self) -> bool {
        // The task may have to wait on, after a wake that has used up its waker.
        self.registration.set(&self.waker);
        (self.on_cancel)()
    }
}

/// Begins a native function that uses [`Readiness::attempt`].
pub(super) fn begin(call: &mut Call) -> Result<()> {
    let task = wait::current(call)?;
    wait::take_external::<Watching>(call, task);
    Ok(())
}

/// Lets the timers and the other tasks have a turn, if the running one has had a long one without
/// needing to wait. The native function returns the step, and is entered again.
pub(super) fn yield_if_due(call: &mut Call) -> Result<Option<Decision>> {
    let task = wait::current(call)?;
    let is_due = is_turn_over(call, task);
    is_due.then(|| wait::suspend(call, task, Wait::None, Then::step(wait::WOKEN))).transpose()
}

impl Readiness {
    /// Polls once, and suspends the running task if the operation is not ready or its turn is over.
    pub fn attempt<T>(
        &self,
        call: &mut Call,
        description: &'static str,
        poll: impl FnOnce(&mut Context) -> Poll<io::Result<T>>,
    ) -> Result<Attempt<T>> {
        self.attempt_or(call, description, || true, poll)
    }

    /// As [`Readiness::attempt`]. If the task is stopped while it waits, `on_cancel` is asked as
    /// [`External::cancel`] is.
    pub fn attempt_or<T>(
        &self,
        call: &mut Call,
        description: &'static str,
        on_cancel: impl Fn() -> bool + 'static,
        poll: impl FnOnce(&mut Context) -> Poll<io::Result<T>>,
    ) -> Result<Attempt<T>> {
        let task = wait::current(call)?;
        call.commit();
        let must_yield = is_turn_over(call, task);
        if !must_yield {
            call.charge(FUEL_PER_POLL);
            self.shared.was_woken.store(false, SeqCst);
            if let Poll::Ready(outcome) = super::poll_once(&self.waker, poll) {
                return Ok(Attempt::Done(outcome));
            }
        }
        let (registration, waker) = (self.register(), wait::waker(call, task));
        registration.set(&waker);
        // A wake between the poll and now found nobody to wake.
        if must_yield || self.shared.was_woken.load(SeqCst) {
            scheduler(call).wake(task);
        }
        let watching =
            Watching { description, registration, waker, on_cancel: Box::new(on_cancel) };
        wait::for_external(call, task, Source::Io, Box::new(watching)).map(Attempt::Suspended)
    }

    /// For an operation that is a future: gives the waker to poll with, which also wakes the future's.
    pub fn shared_waker(&self) -> impl Fn(&Context) -> Waker + use<> {
        let (registration, waker) = (self.register(), self.waker.clone());
        move |context| {
            registration.set(context.waker());
            waker.clone()
        }
    }

    fn register(&self) -> Registration {
        let arrival = self.arrivals.replace(self.arrivals.get() + 1);
        Registration { shared: self.shared.clone(), arrival }
    }

    pub fn wake_all(&self) {
        self.waker.wake_by_ref();
    }
}
