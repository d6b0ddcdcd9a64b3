//! What scripts do with tasks: making, awaiting, cancelling and watching them.

use ciranda::internal::{self, tasks};
use ciranda_vm::{Call, Error, Native, Result, Step, Userdata, Value, Vm};

use super::{
    CANCELLED, CONTENTS, Stage, Task, cancel_now, contents, new_numbered, push_stored,
    spawn_from_stack, start, store, task_of,
};
use crate::channel::{self, Channel};
use crate::modules::{Class, holding, text};
use crate::state::state;
use crate::wait::{self, Wait};

pub(crate) static SPAWN: Native = Native::new("spawn", spawn);
pub(crate) static LAZY: Native = Native::new("lazy", lazy);
pub(crate) static WATCH: Native = Native::new("watch", watch);
pub(crate) static RETIRE: Native = Native::new("retire", retire);

static AWAIT: Native = Native::new("await", await_task).opaque();
static CANCEL: Native = Native::new("cancel", cancel);
static STATUS: Native = Native::new("status", status);
static TRACEBACK: Native = Native::new("traceback", traceback);
pub(super) static TASK: Class = Class {
    name: "task",
    methods: &[&AWAIT, &CANCEL, &STATUS, &TRACEBACK],
    metamethods: &[("__close", &CANCEL)],
};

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
