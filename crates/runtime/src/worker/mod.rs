//! `ciranda.worker`, as the parent sees it.
//!
//! The work of one `spawn` or `map` is a batch of jobs. A local task stands for the batch: it waits
//! from its birth until every job has ended, even when it is cancelled.

mod batch;
mod pool;
mod roll_call;
pub(crate) mod serve;
mod settings;
mod work;

use std::sync::Arc;
use std::time::Duration;

use batch::{Batch, Failure, Outcome};
use ciranda::internal::{self, tasks};
use ciranda_vm::limits::MAX_TABLE_ENTRIES;
use ciranda_vm::{Call, Error, Native, Result, Step, Table, Value, Vm};
use pool::{Owner, Pool};
use settings::Settings;
use work::Work;

use crate::copy::{Message, pack};
use crate::drive;
use crate::state::state;
use crate::task::object;
use crate::wait::{self, Outside, Wait};

/// Enough slices of a `map` to even out items of unequal cost, and few enough to cost little.
const SLICES_PER_WORKER: usize = 32;
/// Items in one slice, which are all on the stack at once.
const MAX_SLICE_ITEMS: usize = 4096;

static SPAWN: Native = Native::new("spawn", spawn);
static MAP: Native = Native::new("map", map);
static COLLECT: Native = Native::new("worker", collect).opaque();

/// What a VM is to the workers.
pub(crate) enum Role {
    Alone,
    Parent(Owner),
    Worker(Box<serve::Server>),
}

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    let count = pool(vm)?.size();
    let module = ciranda_stdlib::library(vm, &[&SPAWN, &MAP])?;
    vm.raw_set_field(module, "count", count as i64)?;
    Ok(module)
}

/// This VM's pool. It has no threads until it has jobs.
fn pool(vm: &mut Vm) -> Result<Arc<Pool>> {
    match &state(vm).role {
        Role::Parent(owner) => Ok(owner.pool()),
        Role::Worker(_) => Err(Error::message("a worker cannot use ciranda.worker")),
        Role::Alone => {
            let owner = Owner::new(ciranda_stdlib::share_output(vm), state(vm).lost.reporter());
            state(vm).role = Role::Parent(owner);
            pool(vm)
        }
    }
}

/// The pool, if no task can be woken except by a worker, and some task can be so.
fn sole_hope(vm: &mut Vm) -> Option<Arc<Pool>> {
    let Role::Parent(owner) = &state(vm).role else { return None };
    let pool = owner.pool();
    let has_hope = drive::is_stuck(vm)
        && (state(vm).outside_waits.for_workers > 0 || wait::any_on_shared_channel(vm));
    has_hope.then_some(pool)
}

/// Looks for a deadlock with the workers. Returns the time until it wants to be called again.
pub(crate) fn call_roll(vm: &mut Vm) -> Option<Duration> {
    sole_hope(vm)?.call_roll(std::mem::take(&mut state(vm).has_woken_afar))
}

/// For a VM that cannot wake itself: unless a worker may still do so, the listing of each worker.
pub(crate) fn stuck_workers(vm: &mut Vm) -> Option<Vec<String>> {
    let Some(pool) = sole_hope(vm) else { return Some(Vec::new()) };
    pool.stuck_workers().filter(|_| !state(vm).has_woken_afar)
}

/// `worker.spawn(f, ...)`
fn spawn(call: &mut Call) -> Result<Step> {
    call.arg_function(1)?;
    let values = call.slots().to_vec();
    let message = pack(call, &values, |index| format!("argument #{}", index + 1))?;
    submit(call, vec![Work::Call(message)], false)
}

/// `worker.map(f, list)`
fn map(call: &mut Call) -> Result<Step> {
    let (function, list) = (call.arg_function(1)?, call.arg_table(2)?);
    let function = Arc::new(pack(call, &[function.into()], |_| "argument #1".to_owned())?);
    let total = usize::try_from(call.raw_len(list)).unwrap_or(usize::MAX);
    if total > MAX_TABLE_ENTRIES {
        return Err(call.arg_error(2, "list too long"));
    }
    let slice_size =
        total.div_ceil(pool(call)?.size() * SLICES_PER_WORKER).clamp(1, MAX_SLICE_ITEMS);
    let mut slices = Vec::new();
    for before in (0..total).step_by(slice_size) {
        let indices = before..total.min(before + slice_size);
        let items: Vec<_> = indices.map(|index| call.raw_get_int(list, index as i64 + 1)).collect();
        let items = pack(call, &items, |index| format!("argument #2[{}]", before + index + 1))?;
        slices.push(Work::Map { function: function.clone(), items });
    }
    submit(call, slices, true)
}

/// The wait of the task that stands for a batch.
struct Pending {
    pool: Arc<Pool>,
    batch: Arc<Batch>,
}

impl Outside for Pending {
    fn describe(&self) -> &'static str {
        "for a worker"
    }

    fn is_for_worker(&self) -> bool {
        true
    }

    fn forward_cancel(&self) -> bool {
        self.batch.fail(Failure::Cancelled);
        self.pool.cancel(&self.batch);
        true
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.pool.cancel(&self.batch);
    }
}

/// Hands out the jobs, and returns the task that stands for them.
fn submit(call: &mut Call, jobs: Vec<Work>, is_map: bool) -> Result<Step> {
    let pool = pool(call)?;
    let settings = internal::with_cx(call, Settings::of);
    call.push(&COLLECT)?;
    call.push(is_map)?;
    let (key, task) = object::spawn_from_stack(call, 1)?;
    call.commit();
    let batch = Batch::new(jobs.len(), tasks::waker(call, key), settings);
    pool.submit(&batch, jobs);
    wait::begin(call, task, Wait::Outside(Box::new(Pending { pool, batch })));
    call.ret1(task)
}

/// The body of the task that stands for a batch. Its argument says whether that is a `map`.
fn collect(call: &mut Call) -> Result<Step> {
    let waiter = wait::current(call)?;
    call.commit();
    let Some(pending) = wait::take_current(call).into_outside::<Pending>() else {
        return Err(Error::plain("this function belongs to a worker's task"));
    };
    if pending.batch.has_failed() {
        pending.pool.cancel(&pending.batch);
    }
    let Some(outcome) = pending.batch.take_outcome() else {
        return wait::park(call, waiter, Wait::Outside(pending));
    };
    call.charge(pending.pool.take_fuel_burnt());
    call.check_kill()?;
    finish(call, waiter.key, outcome)
}

fn finish(call: &mut Call, key: tasks::TaskKey, outcome: Outcome) -> Result<Step> {
    match outcome {
        Ok(slices) if call.arg(1).is_truthy() => join_slices(call, slices),
        Ok(results) => {
            let first = call.top() + 1;
            results.iter().try_for_each(|message| message.unpack(call).map(drop))?;
            call.ret_from(first)
        }
        Err(Failure::Cancelled) => {
            object::cancel_now(call, key)?;
            call.suspend(wait::WOKEN)
        }
        Err(Failure::Text(text)) => Err(Error::plain(text)),
        Err(Failure::Raised { value, traceback }) => {
            value.unpack(call)?;
            let value = call.pop();
            let error = match value.as_str() {
                Some(text) => Error::plain([text.as_bytes(), b"\n", traceback.as_bytes()].concat()),
                None => Error::value(value),
            };
            state(call).foreign_traceback = Some(traceback);
            Err(error)
        }
    }
}

fn join_slices(call: &mut Call, slices: Vec<Message>) -> Result<Step> {
    let total: usize = slices.iter().map(Message::len).sum();
    call.make_room(total * size_of::<Value>())?;
    let list = call.table(total, 0)?;
    call.push(list)?;
    let (below, mut index) = (call.top(), 0);
    for slice in slices {
        for slot in 1..=slice.unpack(call)? {
            let result = call.slot(below + slot);
            index += 1;
            call.raw_set_int(list, index, result)?;
        }
        call.truncate(below);
    }
    call.ret1(list)
}
