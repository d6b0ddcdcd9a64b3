//! The task object: spawning, awaiting, cancelling, and what is kept when a task ends.

use std::cell::{Cell, OnceCell};

use ciranda::internal::tasks::{self, TaskKey};
use ciranda::{Cx, ErrorKind, internal};
use ciranda_vm::{Call, Error, Native, Result, Step, Table, Userdata, Value, Vm};

use super::listing::{self, Line};
use super::lost::Notice;
use crate::channel::{self, Channel};
use crate::modules::{Class, data, holding, text};
use crate::state::state;
use crate::wait::{self, Wait};

/// The slot with the name of the chunk that spawned the task.
const SOURCE: usize = 0;
/// The slot that holds, by stage: the function and arguments, a list of watchers, the results, the error.
const CONTENTS: usize = 1;
const SLOTS: usize = 2;

/// What an unfinished task may hold outside the heap: its timer or its place in a queue.
const WAIT_BYTES: usize = 64;
const CANCELLED: &str = "task was cancelled";

/// The number of every task that the host, not a script, started.
pub(crate) const HOSTS_TASK: u64 = 0;

pub(crate) static SPAWN: Native = Native::new("spawn", spawn);
pub(crate) static LAZY: Native = Native::new("lazy", lazy);
pub(crate) static WATCH: Native = Native::new("watch", watch);
pub(crate) static RETIRE: Native = Native::new("retire", retire);

static AWAIT: Native = Native::new("await", await_task).opaque();
static CANCEL: Native = Native::new("cancel", cancel);
static STATUS: Native = Native::new("status", status);
static TRACEBACK: Native = Native::new("traceback", traceback);
static TASK: Class = Class {
    name: "task",
    methods: &[&AWAIT, &CANCEL, &STATUS, &TRACEBACK],
    metamethods: &[("__close", &CANCEL)],
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Lazy,
    Started,
    Cancelling,
    Done,
    Failed,
    Cancelled,
}

pub(crate) struct Task {
    pub number: u64,
    pub wait: Cell<Wait>,
    /// Present from its start to its end.
    key: Cell<Option<TaskKey>>,
    failure: OnceCell<Box<Failure>>,
    spawn_line: u32,
    /// How many values [`CONTENTS`] has. One stands there itself, and more are in a table.
    count: Cell<u32>,
    stage: Cell<Stage>,
}

struct Failure {
    /// Absent if its value is in [`CONTENTS`]: this is a root, and the value might refer to the task.
    error: Option<ciranda::Error>,
    traceback: Option<String>,
    notice: Option<Notice>,
}

#[inline]
pub(crate) fn task_of(object: &Userdata) -> &Task {
    data(object)
}

fn new_object(vm: &mut Vm, number: u64, line: Option<Line>) -> Result<Userdata> {
    let task = Task {
        number,
        wait: Cell::default(),
        key: Cell::new(None),
        failure: OnceCell::new(),
        spawn_line: line.map_or(0, |line| line.number),
        count: Cell::new(0),
        stage: Cell::new(Stage::Lazy),
    };
    let object = TASK.instance(vm, task, SLOTS)?;
    vm.set_userdata_slot(object, SOURCE, line.map(|line| line.source).into());
    vm.set_external_bytes(object, WAIT_BYTES)?;
    Ok(object)
}

fn new_numbered(vm: &mut Vm) -> Result<Userdata> {
    state(vm).tasks_made += 1;
    let (number, line) = (state(vm).tasks_made, listing::caller(vm));
    new_object(vm, number, line)
}

fn mark_started(object: Userdata, key: TaskKey) {
    task_of(&object).key.set(Some(key));
    task_of(&object).stage.set(Stage::Started);
}

/// Gives a host's task an object, in which to keep its waits.
#[cold]
pub(crate) fn adopt(vm: &mut Vm, key: TaskKey) -> Result<Userdata> {
    let object = new_object(vm, HOSTS_TASK, None)?;
    mark_started(object, key);
    tasks::set_handle(vm, key, object.into());
    Ok(object)
}

/// Queues a script's task for the function and the arguments on top of the stack.
pub(crate) fn spawn_from_stack(vm: &mut Vm, args: usize) -> Result<(TaskKey, Userdata)> {
    let object = new_numbered(vm)?;
    Ok((launch(vm, object, args)?, object))
}

/// Queues a task that the runtime itself awaits, as a host would.
pub(crate) fn spawn_for_host(vm: &mut Vm, args: usize) -> Result<TaskKey> {
    let object = new_object(vm, HOSTS_TASK, None)?;
    launch(vm, object, args)
}

fn launch(vm: &mut Vm, object: Userdata, args: usize) -> Result<TaskKey> {
    let key = tasks::spawn(vm, args, object.into(), false)?;
    mark_started(object, key);
    Ok(key)
}

/// The name of a script's task, such as "task 7 (spawned at main.lua:3)".
pub(crate) fn name(object: Userdata) -> String {
    let task = task_of(&object);
    match (task.number, object.slot(SOURCE).and_then(Value::as_str)) {
        (number, None) => format!("task {number}"),
        (number, Some(source)) => {
            format!("task {number} (spawned at {})", Line { source, number: task.spawn_line })
        }
    }
}

/// `task.spawn(f, ...)`
fn spawn(call: &mut Call) -> Result<Step> {
    call.arg_function(1)?;
    // Copies are spawned, so that the arguments are still there if this is tried again.
    let count = call.top();
    call.reserve(count)?;
    for slot in 1..=count {
        let value = call.slot(slot);
        call.push(value)?;
    }
    let (_, object) = spawn_from_stack(call, count - 1)?;
    call.ret1(object)
}

/// `task.lazy(f, ...)`
fn lazy(call: &mut Call) -> Result<Step> {
    call.arg_function(1)?;
    let count = call.top();
    let object = new_numbered(call)?;
    store(call, object, count)?;
    call.ret1(object)
}

/// Keeps the top `count` slots as the task's contents.
fn store(vm: &mut Vm, object: Userdata, count: usize) -> Result<()> {
    let below = vm.top() - count;
    let contents = if count <= 1 {
        vm.slot(below + 1)
    } else {
        let table = vm.table(count, 0)?;
        for index in 1..=count {
            vm.raw_set_int(table, index as i64, vm.slot(below + index))?;
        }
        table.into()
    };
    vm.set_userdata_slot(object, CONTENTS, contents);
    task_of(&object).count.set(count as u32);
    Ok(())
}

fn contents(object: Userdata) -> Value {
    object.slot(CONTENTS).unwrap_or_default()
}

/// Pushes what [`store`] kept, and returns how many values that is.
fn push_stored(vm: &mut Vm, object: Userdata) -> Result<usize> {
    let count = task_of(&object).count.get() as usize;
    vm.reserve(count)?;
    let table: Option<Table> = contents(object).as_table().filter(|_| count > 1);
    for index in 1..=count as i64 {
        let value = table.map_or(contents(object), |table| vm.raw_get_int(table, index));
        vm.push(value)?;
    }
    Ok(count)
}

/// Starts a lazy task. Returns the task's key if it is unfinished.
fn start(vm: &mut Vm, object: Userdata) -> Result<Option<TaskKey>> {
    if task_of(&object).stage.get() == Stage::Lazy {
        let count = push_stored(vm, object)?;
        launch(vm, object, count - 1)?;
        vm.set_userdata_slot(object, CONTENTS, Value::NIL);
    }
    Ok(task_of(&object).key.get())
}

/// `t:await()`
fn await_task(call: &mut Call) -> Result<Step> {
    let object = TASK.this::<Task>(call)?;
    let previous = wait::take(call);
    let Some(key) = start(call, object)? else { return outcome(call, object) };
    let waiter = wait::current(call)?;
    if waiter.key == key {
        return Err(Error::message("a task cannot await itself"));
    }
    if matches!(previous, Wait::Task(_)) {
        return wait::park(call, waiter, previous);
    }
    let state = state(call);
    state.awaits_begun += 1;
    let place = (key, state.awaits_begun);
    state.awaiters.insert(place, waiter.key);
    wait::park(call, waiter, Wait::Task(place))
}

fn outcome(call: &mut Call, object: Userdata) -> Result<Step> {
    let task = task_of(&object);
    mark_seen(task);
    match (task.stage.get(), task.failure.get().and_then(|failure| failure.error.clone())) {
        (Stage::Done, _) => {
            let first = call.top() + 1;
            push_stored(call, object)?;
            call.ret_from(first)
        }
        (Stage::Cancelled, _) => Err(Error::plain(CANCELLED)),
        (_, Some(error)) => Err(internal::with_cx(call, |cx| internal::error_to_vm(cx, error))),
        (_, None) => Err(Error::value(contents(object))),
    }
}

fn mark_seen(task: &Task) {
    if let Some(notice) = task.failure.get().and_then(|failure| failure.notice.as_ref()) {
        notice.withdraw();
    }
}

/// `t:cancel()`
fn cancel(call: &mut Call) -> Result<Step> {
    let object = TASK.this::<Task>(call)?;
    let task = task_of(&object);
    let was_unfinished = task.stage.get() == Stage::Lazy || task.key.get().is_some();
    if ask_to_end(call, object)? && task.key.get() == tasks::current(call) && call.can_suspend() {
        return call.suspend(wait::WOKEN);
    }
    call.ret1(was_unfinished)
}

/// Returns whether this is the request that cancels a started task.
fn ask_to_end(vm: &mut Vm, object: Userdata) -> Result<bool> {
    let task = task_of(&object);
    match (task.stage.get(), task.key.get()) {
        (Stage::Lazy, _) => {
            task.stage.set(Stage::Cancelled);
            vm.set_userdata_slot(object, CONTENTS, Value::NIL);
            Ok(false)
        }
        (Stage::Started, Some(key)) => {
            if !wait::inspect(
                object,
                |wait| matches!(wait, Wait::Outside(it) if it.forward_cancel()),
            ) {
                cancel_now(vm, key)?;
            }
            task.stage.set(Stage::Cancelling);
            Ok(true)
        }
        _ => Ok(false),
    }
}

/// Withdraws a task from its wait, and has its next run close it.
pub(crate) fn cancel_now(vm: &mut Vm, key: TaskKey) -> Result<()> {
    let reason = text(vm, CANCELLED)?;
    if let Some(object) = tasks::handle(vm, key).as_userdata() {
        wait::withdraw(vm, object);
    }
    tasks::cancel(vm, key, reason);
    Ok(())
}

/// `t:status()`
fn status(call: &mut Call) -> Result<Step> {
    let status = match task_of(&TASK.this::<Task>(call)?).stage.get() {
        Stage::Lazy => "lazy",
        Stage::Started | Stage::Cancelling => "pending",
        Stage::Done => "done",
        Stage::Failed => "failed",
        Stage::Cancelled => "cancelled",
    };
    let status = text(call, status)?;
    call.ret1(status)
}

/// `t:traceback()`
fn traceback(call: &mut Call) -> Result<Step> {
    let object = TASK.this::<Task>(call)?;
    let traceback = task_of(&object).failure.get().and_then(|failure| failure.traceback.as_deref());
    let traceback = traceback.map(|traceback| text(call, traceback)).transpose()?;
    call.ret1(traceback)
}

/// `watch(t, channel, room)`: starts `t`, and has it sent to the channel when it ends. The channel
/// gets room for that many values now, so that no want of memory can lose the news.
fn watch(call: &mut Call) -> Result<Step> {
    let object = TASK.this::<Task>(call)?;
    let channel = holding::<Channel>(call.arg(2)).ok_or_else(|| call.type_error(2, "channel"))?;
    let room = call.arg_int(3)?.try_into().unwrap_or(0);
    channel::reserve(call, channel, room)?;
    let link = call.userdata((), 2)?;
    if start(call, object)?.is_some() {
        call.set_userdata_slot(link, 0, channel.into());
        call.set_userdata_slot(link, 1, contents(object));
        call.set_userdata_slot(object, CONTENTS, link.into());
    } else {
        channel::post(call, channel, object.into());
    }
    call.ret([])
}

/// `retire(t)`: cancels `t`. If it has failed already, its group answers for that.
fn retire(call: &mut Call) -> Result<Step> {
    let object = TASK.this::<Task>(call)?;
    mark_seen(task_of(&object));
    ask_to_end(call, object)?;
    call.ret([])
}

/// Tells the running task that its error is about to come from another VM, with this traceback.
pub(crate) fn set_traceback(vm: &mut Vm, traceback: String) {
    state(vm).foreign_traceback = Some(traceback);
}

/// Keeps the outcome of a task that has ended, and wakes those who wait for it.
pub(crate) fn finish(
    cx: &mut Cx,
    key: TaskKey,
    object: Userdata,
    outcome: std::result::Result<usize, &ciranda::Error>,
) {
    let task = task_of(&object);
    let vm = internal::vm(cx);
    task.key.set(None);
    wait::withdraw(vm, object);
    if let Err(error) = outcome
        && is_kill(error)
    {
        state(vm).kill = Some(error.clone());
    }
    if task.number == HOSTS_TASK {
        return;
    }

    let mut watchers = contents(object).as_userdata();
    while let Some(link) = watchers {
        if let Some(channel) = link.slot(0).and_then(Value::as_userdata) {
            channel::post(vm, channel, object.into());
        }
        watchers = link.slot(1).and_then(Value::as_userdata);
    }
    vm.set_userdata_slot(object, CONTENTS, Value::NIL);
    while let Some((&place, &awaiter)) = state(vm).awaiters.range((key, 0)..=(key, u64::MAX)).next()
    {
        state(vm).awaiters.remove(&place);
        tasks::wake(vm, awaiter);
    }

    task.stage.set(match outcome.map(|count| store(vm, object, count)) {
        Ok(Ok(())) => Stage::Done,
        Err(error) if error.kind() == ErrorKind::Cancelled && !has_failed_to_close(task, error) => {
            Stage::Cancelled
        }
        Err(error) => keep_failure(cx, object, error.clone()),
        Ok(Err(_)) => keep_failure(cx, object, ciranda::Error::runtime("not enough memory")),
    });
}

/// Whether a `__close` handler raised an error of its own while a script cancelled the task.
fn has_failed_to_close(task: &Task, error: &ciranda::Error) -> bool {
    task.stage.get() == Stage::Cancelling && error.message() != CANCELLED
}

fn is_kill(error: &ciranda::Error) -> bool {
    matches!(error.kind(), ErrorKind::Fuel | ErrorKind::Deadline | ErrorKind::Interrupted)
}

fn keep_failure(cx: &mut Cx, object: Userdata, error: ciranda::Error) -> Stage {
    let task = task_of(&object);
    let foreign = state(internal::vm(cx)).foreign_traceback.take();
    let traceback = foreign.or_else(|| error.traceback().map(ToString::to_string));
    let mut report = format!("{} failed, and nobody awaited it: {}", name(object), error.message());
    if let Some(traceback) = traceback.as_ref().filter(|&traceback| !report.ends_with(traceback)) {
        report.extend(["\n", traceback]);
    }
    // The report, and about as much again for each of the error and the traceback.
    let bytes = report.len() * 3;
    let notice = (!is_kill(&error)).then(|| Notice::new(internal::vm(cx), task.number, report));

    let value = error.value().and_then(|value| internal::to_raw(cx, value).ok());
    let value = value.filter(|value| value.as_str().is_none());
    let vm = internal::vm(cx);
    vm.set_userdata_slot(object, CONTENTS, value.into());
    // Past the limit, the error is still kept: the next allocation of the script fails instead.
    let _ = vm.set_external_bytes(object, bytes);
    let error = value.is_none().then_some(error);
    task.failure.get_or_init(|| Box::new(Failure { error, traceback, notice }));
    Stage::Failed
}
