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

use ciranda::Interrupt;
use ciranda_stdlib::SharedOutput;
use parking_lot::Mutex;

use super::batch::{Batch, Failure, Promise};
use super::roll_call::{Answer, Duty, RollCall};
use super::serve;
use super::work::Work;
use crate::task::lost::Reporter;

pub(super) struct Job {
    pub work: Work,
    pub promise: Promise,
}

/// What a worker has yet to see.
#[derive(Default)]
pub(super) struct Mail {
    pub job: Option<Job>,
    pub has_cancellations: bool,
}

#[derive(Default)]
struct Seat {
    is_taken: bool,
    is_busy: bool,
    jobs: usize,
    mail: Mail,
    waker: Option<Waker>,
    interrupt: Option<Interrupt>,
}

impl Seat {
    fn wake(&self) {
        self.waker.iter().for_each(Waker::wake_by_ref);
    }
}

#[derive(Default)]
struct Office {
    seats: Vec<Seat>,
    /// By order of arrival.
    queue: BTreeMap<u64, Job>,
    arrivals: u64,
    is_closed: bool,
    roll_call: RollCall,
    /// Wakes the parent's scheduler, through one of its tasks.
    parent: Option<Waker>,
}

impl Office {
    fn wake_parent(&self) {
        self.parent.iter().for_each(Waker::wake_by_ref);
    }
}

pub(super) struct Pool {
    pub output: SharedOutput,
    pub reporter: Reporter,
    office: Mutex<Office>,
    /// What the workers have burnt and the parent has not yet paid for.
    fuel_burnt: AtomicU64,
}

/// The parent's hold on its pool. Dropping it stops the workers.
pub(crate) struct Owner(Arc<Pool>);

impl Owner {
    pub(super) fn new(output: SharedOutput, reporter: Reporter) -> Self {
        let size = thread::available_parallelism().map_or(1, NonZero::get);
        let seats = (0..size).map(|_| Seat::default()).collect();
        let office = Office { seats, ..Office::default() };
        Self(Arc::new(Pool {
            output,
            reporter,
            office: Mutex::new(office),
            fuel_burnt: AtomicU64::new(0),
        }))
    }

    pub(super) fn pool(&self) -> Arc<Pool> {
        self.0.clone()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let mut office = self.0.office.lock();
        office.is_closed = true;
        office.queue.clear();
        for seat in &office.seats {
            seat.interrupt.iter().for_each(Interrupt::trigger);
            seat.wake();
        }
    }
}

impl Pool {
    pub fn size(&self) -> usize {
        self.office.lock().seats.len()
    }

    pub fn submit(self: &Arc<Self>, batch: &Arc<Batch>, jobs: Vec<Work>) {
        let mut office = self.office.lock();
        office.roll_call.void();
        office.parent = Some(batch.waker.clone());
        let first = office.arrivals;
        for (index, work) in jobs.into_iter().enumerate() {
            office
                .queue
                .insert(first + index as u64, Job { work, promise: Promise::new(batch, index) });
            office.arrivals += 1;
        }
        batch.arrivals.get_or_init(|| first..office.arrivals);
        self.dispatch(&mut office);
    }

    /// Drops the batch's queued jobs, and asks the workers to stop the others.
    pub fn cancel(&self, batch: &Batch) {
        if !batch.mark_cancelled() {
            return;
        }
        let mut office = self.office.lock();
        office.roll_call.void();
        for arrival in batch.arrivals.get().cloned().unwrap_or_default() {
            office.queue.remove(&arrival);
        }
        for seat in &mut office.seats {
            seat.mail.has_cancellations = true;
            seat.wake();
        }
    }

    fn dispatch(self: &Arc<Self>, office: &mut Office) {
        while let Some((index, seat)) = office
            .seats
            .iter_mut()
            .enumerate()
            .filter(|(_, seat)| !seat.is_busy)
            .min_by_key(|(_, seat)| seat.jobs)
            && let Some((_, job)) = office.queue.pop_first()
        {
            if !seat.is_taken {
                let pool = self.clone();
                let thread = thread::Builder::new().name("ciranda-worker".to_owned());
                if let Err(error) = thread.spawn(move || serve::run(pool, index)) {
                    job.promise.keep(Err(Failure::Text(format!("cannot start a worker: {error}"))));
                    continue;
                }
            }
            (seat.is_taken, seat.is_busy, seat.mail.job) = (true, true, Some(job));
            seat.wake();
        }
    }

    /// Tells the pool how to reach a worker. Returns whether the worker is to go on.
    pub fn attend(&self, seat: usize, waker: &Waker, interrupt: &Interrupt) -> bool {
        let mut office = self.office.lock();
        let seat = &mut office.seats[seat];
        seat.waker = Some(waker.clone());
        seat.interrupt.get_or_insert_with(|| interrupt.clone());
        !office.is_closed
    }

    /// Frees the seat of a worker that has stopped.
    pub fn vacate(self: &Arc<Self>, seat: usize) {
        let mut office = self.office.lock();
        office.seats[seat] = Seat::default();
        office.roll_call.void();
        office.wake_parent();
        self.dispatch(&mut office);
    }

    pub fn take_mail(&self, seat: usize) -> Mail {
        std::mem::take(&mut self.office.lock().seats[seat].mail)
    }

    /// Says that a worker has nothing ready to run, and how many jobs it has that wait. Unless it
    /// has mail, returns the number of a roll call that it has yet to answer.
    pub fn offer(self: &Arc<Self>, index: usize, jobs: usize) -> Option<u64> {
        let mut office = self.office.lock();
        let seat = &mut office.seats[index];
        (seat.is_busy, seat.jobs) = (seat.mail.job.is_some(), jobs);
        self.dispatch(&mut office);
        let mail = &office.seats[index].mail;
        office.roll_call.awaits(index).filter(|_| mail.job.is_none() && !mail.has_cancellations)
    }

    /// For a parent that only workers can wake. Returns when it is to call this again.
    pub fn call_roll(&self, has_woken_workers: bool) -> Option<Duration> {
        let Office { seats, roll_call, .. } = &mut *self.office.lock();
        if has_woken_workers {
            roll_call.void();
        }
        match roll_call.advance((0..seats.len()).filter(|&index| seats[index].is_taken)) {
            Duty::AskAgainIn(delay) => return Some(delay),
            Duty::WakeWorkers => seats.iter().for_each(Seat::wake),
            Duty::Wait => {}
        }
        None
    }

    pub fn answer(&self, seat: usize, call: u64, answer: Answer) {
        let mut office = self.office.lock();
        office.roll_call.record(seat, call, answer);
        office.wake_parent();
    }

    /// The listing of each worker, if a roll call has found them all stuck.
    pub fn stuck_workers(&self) -> Option<Vec<String>> {
        self.office.lock().roll_call.listings()
    }

    /// Says that a worker that had nothing to do is running again.
    pub fn withdraw(&self, seat: usize) {
        self.office.lock().seats[seat].is_busy = true;
    }

    /// Adds to the fuel that the parent owes, and returns the total.
    pub fn burn(&self, fuel: u64) -> u64 {
        self.fuel_burnt.fetch_add(fuel, Relaxed).saturating_add(fuel)
    }

    pub fn take_fuel_burnt(&self) -> usize {
        self.fuel_burnt.swap(0, Relaxed).try_into().unwrap_or(usize::MAX)
    }
}
