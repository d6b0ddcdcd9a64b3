//! A worker: a VM on a thread of its own, which runs each job as a family of tasks.
//!
//! The parent cancels a job through the worker's inbox, so that works in the middle of a loop.

use std::collections::BTreeMap;
use std::sync::Arc;

use ciranda::{Budget, Cx, Step};
use ciranda_scheduler::{
    self as scheduler, Driver, Outcome, TaskError, TaskKey, listing, scheduler,
};
use ciranda_vm::{HasVm, Vm};

use super::batch::{Failure, JobResult};
use super::pool::{Job, Pool};
use super::probe::Answer;
use crate::channel::message::{Message, pack, pack_rooted};
use crate::state::state;

/// How long a busy job runs between two looks for cancelled ones: a few milliseconds.
const BUDGET: Budget = Budget::fuel(1_000_000);

/// What a worker's VM knows of its work.
pub(super) struct Worker {
    pool: Arc<Pool>,
    jobs: BTreeMap<TaskKey, JobResult>,
    /// The VM's fuel when it was last reported.
    fuel_left: Option<u64>,
}

fn worker(vm: &mut Vm) -> &mut Worker {
    vm.data_mut().expect("`run` sets it before the first job")
}

/// The body of a worker's thread.
pub(super) fn run(pool: Arc<Pool>, slot: usize) {
    /// However the thread ends, its job fails and another thread can take its place.
    struct SlotGuard(Arc<Pool>, usize);
    impl Drop for SlotGuard {
        fn drop(&mut self) {
            self.0.vacate(self.1);
        }
    }

    let _occupant = SlotGuard(pool.clone(), slot);
    let Ok(mut lua) = (pool.new_state)() else { return };
    lua.vm().set_data(Worker { pool: pool.clone(), jobs: BTreeMap::new(), fuel_left: None });
    scheduler(lua.vm()).host_task_name = "a job";
    let mut driver = Driver::default();
    pool.register(slot, driver.thread_waker(), lua.interrupt_handle());
    while let Some(job) = pool.resume(slot) {
        if let Some(job) = job.filter(|job| !job.result.batch.is_cancelled()) {
            start(&mut lua, job);
        }
        if lua.step_tasks(BUDGET) == Step::OutOfFuel {
            clean_up_cancelled(lua.vm());
        } else if offer(lua.vm(), slot) {
            let delay = lua.next_timer();
            driver.block(lua.vm(), delay);
        }
    }
}

/// Runs the cleanup of cancelled jobs, which a busy job might otherwise hold up for ever.
fn clean_up_cancelled(vm: &mut Vm) {
    let cancelled = worker(vm).jobs.iter().filter(|(_, job)| job.batch.is_cancelled());
    let cancelled: Vec<TaskKey> = cancelled.map(|(&key, _)| key).collect();
    scheduler::read_inbox(vm);
    for key in cancelled {
        if let Some(job) = scheduler(vm).find(key) {
            scheduler::clean_up(vm, job);
        }
    }
}

/// Tells the pool of the fuel burnt since the last time, and returns all that the parent owes.
fn report_fuel(vm: &mut Vm) -> u64 {
    let (left, worker) = (vm.fuel_left(), worker(vm));
    let before = std::mem::replace(&mut worker.fuel_left, left);
    worker.pool.burn(before.unwrap_or(0).saturating_sub(left.unwrap_or(0)))
}

fn start(cx: &mut Cx, Job { work, result }: Job) {
    let (below, owed) = (cx.vm().top(), report_fuel(cx.vm()));
    let applied = result.batch.settings.apply(cx, owed);
    let vm = cx.vm();
    worker(vm).fuel_left = vm.fuel_left();
    match applied.and_then(|()| work.start(vm)) {
        Ok(task) => {
            let key = task.key();
            scheduler::on_end(task, move |vm, outcome| job_ended(vm, key, outcome));
            result.started(scheduler(vm).inbox(), key);
            worker(vm).jobs.insert(key, result);
        }
        Err(error) => result.set(Err(failure_of(vm, error))),
    }
    vm.truncate(below);
}

/// Asks for another job, and returns whether the worker may sleep. Jobs that can never go on are
/// failed first.
fn offer(vm: &mut Vm, slot: usize) -> bool {
    if !scheduler(vm).pending.involves_other_vms()
        && let Some(report) = listing::deadlock(vm)
    {
        worker(vm).jobs.values().for_each(|job| job.batch.fail(Failure::Text(report.clone())));
        let tasks: Vec<_> = scheduler(vm).tasks().collect();
        tasks.into_iter().for_each(|task| scheduler::cancel(vm, task));
    }
    if scheduler(vm).has_ready() {
        return false;
    }
    let (pool, jobs) = (worker(vm).pool.clone(), worker(vm).jobs.len());
    if let Some(probe) = pool.offer(slot, jobs).filter(|_| listing::is_stuck(vm)) {
        let is_active = std::mem::take(&mut state(vm).has_woken_other_vm);
        let answer = if is_active { Answer::Active } else { Answer::Stuck(listing::all(vm)) };
        pool.answer(slot, probe, answer);
    }
    true
}

/// Sends back the outcome of a job.
fn job_ended(vm: &mut Vm, key: TaskKey, outcome: Outcome) {
    let Some(result) = worker(vm).jobs.remove(&key) else { return };
    let outcome = match outcome {
        Outcome::Returned(count) => {
            let results = vm.slots()[vm.top() - count..].to_vec();
            pack_rooted(vm, &results, |index| format!("result #{}", index + 1))
                .map_err(|error| failure_of(vm, error))
        }
        Outcome::Failed(error) | Outcome::Killed(error) => Err(raised(vm, &*error)),
        Outcome::Cancelled => Err(Failure::Text(scheduler::CANCELLED.to_owned())),
    };
    report_fuel(vm);
    result.set(outcome);
}

fn failure_of(vm: &mut Vm, error: ciranda_vm::Error) -> Failure {
    let value = vm.error_value(error);
    let text = value.as_str().map(|text| String::from_utf8_lossy(text.as_bytes()).into_owned());
    Failure::Text(
        text.unwrap_or_else(|| format!("(error object is a {} value)", value.type_name())),
    )
}

fn raised(vm: &mut Vm, error: &dyn TaskError) -> Failure {
    let traceback = error.traceback_text().map_or(String::new(), |text| format!("worker {text}"));
    let copy = |vm: &mut Vm| -> Option<Message> {
        let value = error.thrown_value(vm)?;
        pack(vm, &[value], |_| String::new()).ok()
    };
    match copy(vm) {
        Some(value) => Failure::Raised { value, traceback },
        None => Failure::Text(format!("{}\n{traceback}", error.text())),
    }
}
