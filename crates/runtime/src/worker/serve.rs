//! A worker: a VM on a thread of its own that runs each job as a task.
//!
//! It runs under the async driver, which interrupts a busy job now and then. So its mail is read in
//! the scheduler's hooks, and a job can be cancelled in the middle of a loop.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use ciranda::internal::tasks::{self, TaskKey};
use ciranda::{Cx, ErrorKind, Lua, internal};
use ciranda_vm::{Value, Vm};

use super::Role;
use super::batch::{Failure, Promise};
use super::pool::{Job, Pool};
use super::roll_call::Answer;
use crate::copy::{Message, pack, pack_rooted};
use crate::state::state;
use crate::task::{listing, object};
use crate::wait;
use crate::{Runtime, drive};

pub(crate) struct Server {
    pool: Arc<Pool>,
    seat: usize,
    jobs: BTreeMap<TaskKey, Promise>,
    /// The VM's fuel when it was last reported.
    fuel_left: Option<u64>,
    is_on_offer: bool,
}

fn server(vm: &mut Vm) -> Option<&mut Server> {
    match &mut state(vm).role {
        Role::Worker(server) => Some(server),
        _ => None,
    }
}

/// Tells the pool of the fuel burnt since the last time, and returns all that the parent owes.
fn report_fuel(vm: &mut Vm) -> u64 {
    let left = vm.fuel_left();
    server(vm).map_or(0, |server| {
        let before = std::mem::replace(&mut server.fuel_left, left);
        server.pool.burn(before.unwrap_or(0).saturating_sub(left.unwrap_or(0)))
    })
}

/// The body of a worker's thread.
pub(super) fn run(pool: Arc<Pool>, seat: usize) {
    /// However the thread ends, its job fails and another thread can take its place.
    struct Occupant(Arc<Pool>, usize);
    impl Drop for Occupant {
        fn drop(&mut self) {
            self.0.vacate(self.1);
        }
    }

    let occupant = Occupant(pool.clone(), seat);
    let Ok(mut lua) = new_vm(&pool) else { return };
    let server = Server { pool, seat, jobs: BTreeMap::new(), fuel_left: None, is_on_offer: false };
    let state = state(internal::vm(&mut lua));
    (state.role, state.hosts_task_name) = (Role::Worker(Box::new(server)), "a job");
    let interrupt = lua.interrupt_handle();
    lua.block_on(poll_fn(|context| {
        if occupant.0.attend(seat, context.waker(), &interrupt) {
            Poll::Pending
        } else {
            Poll::Ready(())
        }
    }));
}

fn new_vm(pool: &Pool) -> ciranda::Result<Lua> {
    let output = ciranda_stdlib::Output::Shared(pool.output.clone());
    let mut lua =
        internal::builder_with_host(Lua::builder(), |host| host.output = output).build()?;
    Runtime { reporter: pool.reporter.clone(), ..Runtime::new() }.install(&mut lua)?;
    Ok(lua)
}

/// Reads the mail, if this VM is a worker.
pub(crate) fn tick(vm: &mut Vm) {
    let Some(server) = server(vm) else { return };
    let mail = server.pool.take_mail(server.seat);
    if mail.has_cancellations {
        let cancelled = server.jobs.iter().filter(|(_, promise)| promise.batch.is_cancelled());
        cancel(cancelled.map(|(&key, _)| key).collect(), vm);
    }
    if let Some(job) = mail.job.filter(|job| !job.promise.batch.is_cancelled()) {
        start(vm, job);
    }
    if tasks::has_ready(vm)
        && let Some(server) = self::server(vm)
        && std::mem::take(&mut server.is_on_offer)
    {
        server.pool.withdraw(server.seat);
    }
}

fn start(vm: &mut Vm, Job { work, promise }: Job) {
    let (below, owed) = (vm.top(), report_fuel(vm));
    let applied = promise.batch.settings.apply(vm, owed);
    let fuel_left = vm.fuel_left();
    let started = applied.and_then(|()| work.start(vm)).map_err(|error| failure_of(vm, error));
    vm.truncate(below);
    let Some(server) = server(vm) else { return };
    server.fuel_left = fuel_left;
    match started {
        Ok(key) => drop(server.jobs.insert(key, promise)),
        Err(failure) => promise.keep(Err(failure)),
    }
}

fn cancel(keys: Vec<TaskKey>, vm: &mut Vm) {
    for key in keys {
        if object::cancel_now(vm, key).is_err() {
            tasks::cancel(vm, key, Value::TRUE);
        }
    }
}

/// Asks for another job, if this VM is a worker. Jobs that can never go on are failed first.
pub(crate) fn idle(vm: &mut Vm) {
    if server(vm).is_none() {
        return;
    }
    if tasks::count(vm) > 0 && drive::is_stuck(vm) && !wait::any_on_shared_channel(vm) {
        let report = listing::deadlock(vm, &[]);
        for promise in server(vm).iter().flat_map(|server| server.jobs.values()) {
            promise.batch.fail(Failure::Text(report.clone()));
        }
        cancel(tasks::all(vm), vm);
    }
    let Some(server) = server(vm) else { return };
    server.is_on_offer = true;
    let Some(call) = server.pool.offer(server.seat, server.jobs.len()) else { return };
    let (pool, seat) = (server.pool.clone(), server.seat);
    if drive::is_stuck(vm) {
        let is_active = std::mem::take(&mut state(vm).has_woken_afar);
        let answer = if is_active { Answer::Active } else { Answer::Stuck(listing::all(vm)) };
        pool.answer(seat, call, answer);
    }
}

/// Sends back the outcome of a task, if it is a job.
pub(crate) fn task_ended(
    cx: &mut Cx,
    key: TaskKey,
    outcome: std::result::Result<usize, &ciranda::Error>,
) {
    let vm = internal::vm(cx);
    let Some(promise) = server(vm).and_then(|server| server.jobs.remove(&key)) else { return };
    let outcome = match outcome {
        Ok(count) => {
            let results = vm.slots()[vm.top() - count..].to_vec();
            pack_rooted(vm, &results, |index| format!("result #{}", index + 1))
                .map_err(|error| failure_of(vm, error))
        }
        Err(error) if error.kind() == ErrorKind::Cancelled => Err(Failure::Cancelled),
        Err(error) => Err(raised(cx, error)),
    };
    report_fuel(internal::vm(cx));
    promise.keep(outcome);
}

fn failure_of(vm: &mut Vm, error: ciranda_vm::Error) -> Failure {
    Failure::Text(
        internal::with_cx(vm, |cx| internal::error_from_vm(cx, error)).message().to_owned(),
    )
}

fn raised(cx: &mut Cx, error: &ciranda::Error) -> Failure {
    let traceback =
        error.traceback().map_or(String::new(), |traceback| format!("worker {traceback}"));
    let copy = |cx: &mut Cx, value| -> Option<Message> {
        let value = internal::to_raw(cx, value).ok()?;
        pack(internal::vm(cx), &[value], |_| String::new()).ok()
    };
    match error.value().and_then(|value| copy(cx, value)) {
        Some(value) => Failure::Raised { value, traceback },
        None => Failure::Text(format!("{}\n{traceback}", error.message())),
    }
}
