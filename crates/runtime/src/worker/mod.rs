//! `ciranda.worker`, as the parent sees it.
//!
//! The work of one `spawn` or `map` is a batch of jobs. A local task stands for the batch: it waits
//! from its birth until every job has ended, even when it is cancelled.

mod batch;
mod pool;
mod probe;
mod serve;
mod settings;
mod work;

use std::sync::Arc;
use std::time::Duration;

use batch::{Batch, Failure, Outcome};
use ciranda_scheduler::wait::{self, External, Source};
use ciranda_scheduler::{listing, scheduler};
use ciranda_vm::limits::MAX_TABLE_ENTRIES;
use ciranda_vm::{Call, Decision, Error, HasVm, Native, Result, Table, Value, Vm};
use pool::{NewState, Owner, Pool};
use settings::Settings;
use work::Work;

use crate::channel::message::{Message, pack};
use crate::state::state;
use crate::task;

/// Enough slices of a `map` to even out items of unequal cost, and few enough to cost little.
const SLICES_PER_WORKER: usize = 32;
/// Items in one slice, which are all on the stack at once.
const MAX_SLICE_ITEMS: usize = 4096;

static SPAWN: Native = Native::new("spawn", spawn);
static MAP: Native = Native::new("map", map);
static COLLECT: Native = Native::new("worker", collect).opaque();

/// Lets `vm` have workers, whose states `new_state` makes.
pub(crate) fn allow(
    vm: &mut Vm,
    new_state: impl Fn() -> ciranda::Result<ciranda::Lua> + Send + Sync + 'static,
) {
    vm.set_data::<NewState>(Arc::new(new_state));
}

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    let count = pool(vm)?.size();
    let module = ciranda_stdlib::library(vm, &[&SPAWN, &MAP])?;
    vm.raw_set_field(module, "count", count as i64)?;
    Ok(module)
}

/// This VM's pool. It has no threads until it has jobs.
fn pool(vm: &mut Vm) -> Result<Arc<Pool>> {
    if vm.data::<serve::Worker>().is_some() {
        return Err(Error::message("a worker cannot use ciranda.worker"));
    }
    if let Some(owner) = vm.data::<Owner>() {
        return Ok(owner.pool());
    }
    let new_state = vm.data::<NewState>().cloned();
    let new_state = new_state.ok_or_else(|| Error::message("this state cannot have workers"))?;
    let c_interface = ciranda_stdlib::c_interface(vm);
    let new_state: NewState = Arc::new(move || {
        let mut lua = new_state()?;
        c_interface.inspect(|&interface| ciranda_stdlib::set_c_interface(lua.vm(), interface));
        Ok(lua)
    });
    let owner = Owner::new(new_state, scheduler(vm).inbox().clone());
    vm.set_data(owner);
    pool(vm)
}

/// The pool, if no task can be woken except by a worker, and some task can be so.
fn pool_if_only_waker(vm: &mut Vm) -> Option<Arc<Pool>> {
    let is_only_waker = scheduler(vm).pending.involves_other_vms() && listing::is_stuck(vm);
    vm.data::<Owner>().filter(|_| is_only_waker).map(Owner::pool)
}

/// Looks for a deadlock with the workers. Returns the time until it wants to be called again.
pub(crate) fn probe_for_deadlock(vm: &mut Vm) -> Option<Duration> {
    pool_if_only_waker(vm)?.probe(std::mem::take(&mut state(vm).has_woken_other_vm))
}

/// For a VM that cannot wake itself: unless a worker may still do so, the listing of each worker.
pub(crate) fn stuck_workers(vm: &mut Vm) -> Option<Vec<String>> {
    let Some(pool) = pool_if_only_waker(vm) else { return Some(Vec::new()) };
    pool.stuck_workers().filter(|_| !state(vm).has_woken_other_vm)
}

/// `worker.spawn(f, ...)`
fn spawn(call: &mut Call) -> Result<Decision> {
    call.arg_function(1)?;
    let values = call.slots().to_vec();
    let message = pack(call, &values, |index| format!("argument #{}", index + 1))?;
    submit(call, vec![Work::Call(message)], false)
}

/// `worker.map(f, list)`
fn map(call: &mut Call) -> Result<Decision> {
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

impl External for Pending {
    fn description(&self) -> &'static str {
        "for a worker"
    }

    fn cancel(&self) -> bool {
        self.pool.cancel(&self.batch);
        self.batch.has_ended()
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.pool.cancel(&self.batch);
    }
}

/// Hands out the jobs, and returns the task that stands for them.
fn submit(call: &mut Call, jobs: Vec<Work>, is_map: bool) -> Result<Decision> {
    let pool = pool(call)?;
    // What cancelled jobs have burnt is paid for here.
    call.charge(pool.take_fuel_burnt());
    let settings = Settings::of(call);
    call.push(&COLLECT)?;
    call.push(is_map)?;
    let task = task::create(call, 1)?;
    call.commit();
    ciranda_scheduler::start(call, task);
    let batch = Batch::new(jobs.len(), wait::waker(call, task), settings);
    pool.submit(&batch, jobs);
    wait::begin_external(call, task, Source::Worker, Box::new(Pending { pool, batch }));
    call.ret1(task)
}

/// The body of the task that stands for a batch. Its argument says whether that is a `map`.
fn collect(call: &mut Call) -> Result<Decision> {
    let task = wait::current(call)?;
    call.commit();
    let Some(pending) = wait::take_external::<Pending>(call, task) else {
        return Err(Error::plain("this function belongs to a worker's task"));
    };
    if pending.batch.has_failed() {
        pending.pool.cancel(&pending.batch);
    }
    let Some(outcome) = pending.batch.take_outcome() else {
        return wait::for_external(call, task, Source::Worker, pending);
    };
    call.charge(pending.pool.take_fuel_burnt());
    call.check_kill()?;
    finish(call, outcome)
}

fn finish(call: &mut Call, outcome: Outcome) -> Result<Decision> {
    match outcome {
        Ok(slices) if call.arg(1).is_truthy() => join_slices(call, slices),
        Ok(results) => {
            let first = call.top() + 1;
            results.iter().try_for_each(|message| message.unpack(call).map(drop))?;
            call.ret_from(first)
        }
        Err(Failure::Text(text)) => Err(Error::plain(text)),
        Err(Failure::Raised { value, traceback }) => {
            value.unpack(call)?;
            let value = call.pop();
            let error = match value.as_str() {
                Some(text) => Error::plain([text.as_bytes(), b"\n", traceback.as_bytes()].concat()),
                None => Error::value(value),
            };
            state(call).worker_traceback = Some(traceback);
            Err(error)
        }
    }
}

fn join_slices(call: &mut Call, slices: Vec<Message>) -> Result<Decision> {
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
