//! The task object, and the values that it keeps at each stage of its life.

mod ending;
mod methods;

use std::cell::{Cell, OnceCell};

use ciranda::internal::tasks::{self, TaskKey};
use ciranda_vm::{Result, Table, Userdata, Value, Vm};
pub(crate) use ending::finish;
use methods::TASK;
pub(crate) use methods::{LAZY, RETIRE, SPAWN, WATCH};

use super::listing::{self, Line};
use super::lost::Notice;
use crate::modules::{data, text};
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

/// Withdraws a task from its wait, and has its next run close it.
pub(crate) fn cancel_now(vm: &mut Vm, key: TaskKey) -> Result<()> {
    let reason = text(vm, CANCELLED)?;
    if let Some(object) = tasks::handle(vm, key).as_userdata() {
        wait::withdraw(vm, object);
    }
    tasks::cancel(vm, key, reason);
    Ok(())
}
