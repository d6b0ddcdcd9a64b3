//! The workers' threads, and which of them gets a job.
//!
//! A job goes only to a worker that has nothing ready to run, and among those to the one with the
//! fewest jobs. So busy jobs each get a core, and jobs that wait for each other all get started.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Waker;
use std::thread;
use std::time::Duration;

use ciranda::{Interrupt, Lua};
use ciranda_scheduler::Inbox;
use parking_lot::Mutex;

use super::batch::{Batch, Failure, JobResult};
use super::probe::{Answer, DeadlockProbe, ProbeAction};
use super::serve;
use super::work::Work;

/// Makes the state of a worker.
pub(super) type NewState = Arc<dyn Fn() -> ciranda::Result<Lua> + Send + Sync>;

pub(super) struct Job {
    pub work: Work,
    pub result: JobResult,
}

#[derive(Default)]
struct WorkerSlot {
    is_taken: bool,
    is_busy: bool,
    jobs: usize,
    /// The job that the worker has yet to take.
    job: Option<Job>,
    waker: Option<Waker>,
    interrupt: Option<Interrupt>,
}

impl WorkerSlot {
    fn wake(&self) {
        self.waker.iter().for_each(Waker::wake_by_ref);
    }
}

#[derive(Default)]
struct PoolState {
    slots: Vec<WorkerSlot>,
    /// By order of arrival.
    queue: BTreeMap<u64, Job>,
    arrivals: u64,
    is_closed: bool,
    probe: DeadlockProbe,
}

pub(super) struct Pool {
    pub new_state: NewState,
    parent: Arc<Inbox>,
    state: Mutex<PoolState>,
    /// What the workers have burnt and the parent has not yet paid for.
    fuel_burnt: AtomicU64,
}

/// The parent's hold on its pool. Dropping it stops the workers.
pub(super) struct Owner(Arc<Pool>);

impl Owner {
    pub(super) fn new(new_state: NewState, parent: Arc<Inbox>) -> Self {
        let size = thread::available_parallelism().map_or(1, NonZero::get);
        let slots = (0..size).map(|_| WorkerSlot::default()).collect();
        let state = PoolState { slots, ..PoolState::default() };
        Self(Arc::new(Pool {
            new_state,
            parent,
            state: Mutex::new(state),
            fuel_burnt: AtomicU64::new(0),
        }))
    }

    pub(super) fn pool(&self) -> Arc<Pool> {
        self.0.clone()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.is_closed = true;
        state.queue.clear();
        for slot in &state.slots {
            slot.interrupt.iter().for_each(Interrupt::trigger);
            slot.wake();
        }
    }
}

impl Pool {
    pub fn size(&self) -> usize {
        self.state.lock().slots.len()
    }

    pub fn submit(self: &Arc<Self>, batch: &Arc<Batch>, jobs: Vec<Work>) {
        let mut state = self.state.lock();
        state.probe.reset();
        let first = state.arrivals;
        for (index, work) in jobs.into_iter().enumerate() {
            state
                .queue
                .insert(first + index as u64, Job { work, result: JobResult::new(batch, index) });
            state.arrivals += 1;
        }
        batch.arrivals.get_or_init(|| first..state.arrivals);
        self.dispatch(&mut state);
    }

    /// Drops the batch's queued jobs, and asks the workers to stop the others.
    pub fn cancel(&self, batch: &Batch) {
        if !batch.cancel() {
            return;
        }
        let mut state = self.state.lock();
        state.probe.reset();
        for arrival in batch.arrivals.get().cloned().unwrap_or_default() {
            state.queue.remove(&arrival);
        }
    }

    /// Has the parent's scheduler take another step.
    fn wake_parent(&self) {
        self.parent.run(|_| {});
    }

    fn dispatch(self: &Arc<Self>, state: &mut PoolState) {
        while let Some((index, slot)) = state
            .slots
            .iter_mut()
            .enumerate()
            .filter(|(_, slot)| !slot.is_busy)
            .min_by_key(|(_, slot)| slot.jobs)
            && let Some((_, job)) = state.queue.pop_first()
        {
            if !slot.is_taken {
                let pool = self.clone();
                let thread = thread::Builder::new().name("ciranda-worker".to_owned());
                if let Err(error) = thread.spawn(move || serve::run(pool, index)) {
                    job.result.set(Err(Failure::Text(format!("cannot start a worker: {error}"))));
                    continue;
                }
            }
            (slot.is_taken, slot.is_busy, slot.job) = (true, true, Some(job));
            slot.wake();
        }
    }

    /// Tells the pool how to reach a worker.
    pub fn register(&self, slot: usize, waker: Waker, interrupt: Interrupt) {
        let slot = &mut self.state.lock().slots[slot];
        (slot.waker, slot.interrupt) = (Some(waker), Some(interrupt));
    }

    /// Frees the slot of a worker that has stopped.
    pub fn vacate(self: &Arc<Self>, slot: usize) {
        let mut state = self.state.lock();
        state.slots[slot] = WorkerSlot::default();
        state.probe.reset();
        self.wake_parent();
        self.dispatch(&mut state);
    }

    /// Says that a worker is about to run its tasks, and gives it any new job. `None` if it is to stop.
    pub fn resume(&self, slot: usize) -> Option<Option<Job>> {
        let PoolState { slots, is_closed, .. } = &mut *self.state.lock();
        slots[slot].is_busy = true;
        (!*is_closed).then(|| slots[slot].job.take())
    }

    /// Says that a worker has nothing ready to run, and how many jobs it has that wait. Unless it
    /// gets another, returns the number of a probe that it has yet to answer.
    pub fn offer(self: &Arc<Self>, index: usize, jobs: usize) -> Option<u64> {
        let mut state = self.state.lock();
        let slot = &mut state.slots[index];
        (slot.is_busy, slot.jobs) = (slot.job.is_some(), jobs);
        self.dispatch(&mut state);
        state.probe.awaits(index).filter(|_| state.slots[index].job.is_none())
    }

    /// For a parent that only workers can wake. Returns when it is to call this again.
    pub fn probe(&self, has_woken_workers: bool) -> Option<Duration> {
        let PoolState { slots, probe, .. } = &mut *self.state.lock();
        if has_woken_workers {
            probe.reset();
        }
        match probe.advance((0..slots.len()).filter(|&index| slots[index].is_taken)) {
            ProbeAction::AskAgainIn(delay) => return Some(delay),
            ProbeAction::WakeWorkers => slots.iter().for_each(WorkerSlot::wake),
            ProbeAction::Wait => {}
        }
        None
    }

    pub fn answer(&self, slot: usize, probe: u64, answer: Answer) {
        let mut state = self.state.lock();
        state.probe.record(slot, probe, answer);
        self.wake_parent();
    }

    /// The listing of each worker, if a probe has found them all stuck.
    pub fn stuck_workers(&self) -> Option<Vec<String>> {
        self.state.lock().probe.listings()
    }

    /// Adds to the fuel that the parent owes, and returns the total.
    pub fn burn(&self, fuel: u64) -> u64 {
        self.fuel_burnt.fetch_add(fuel, Relaxed).saturating_add(fuel)
    }

    pub fn take_fuel_burnt(&self) -> usize {
        self.fuel_burnt.swap(0, Relaxed).try_into().unwrap_or(usize::MAX)
    }
}
