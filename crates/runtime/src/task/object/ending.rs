//! What happens when a task ends: its outcome is kept, and those who wait for it are told.

use ciranda::internal::tasks::{self, TaskKey};
use ciranda::{Cx, ErrorKind, internal};
use ciranda_vm::{Userdata, Value};

use super::{
    CANCELLED, CONTENTS, Failure, HOSTS_TASK, Stage, Task, contents, name, store, task_of,
};
use crate::state::state;
use crate::task::lost::Notice;
use crate::{channel, wait};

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

/// The most that a failure may hold without being counted.
const SHORT_FAILURE_BYTES: usize = 2 << 10;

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
    let vm = internal::vm(cx);
    let is_counted =
        vm.make_room(bytes).and_then(|()| vm.set_external_bytes(object, bytes)).is_ok();
    // A short one is kept even at the limit, where no further task can be made.
    if !is_counted && bytes > SHORT_FAILURE_BYTES && !is_kill(&error) {
        return keep_failure(cx, object, ciranda::Error::runtime("not enough memory"));
    }
    let notice = (!is_kill(&error)).then(|| Notice::new(internal::vm(cx), task.number, report));

    // Raising a kill again would stop an awaiter whose own limits have not been reached.
    let error = if is_kill(&error) { ciranda::Error::from_value(error.message()) } else { error };
    let value = error.value().and_then(|value| internal::to_raw(cx, value).ok());
    let value = value.filter(|value| value.as_str().is_none());
    internal::vm(cx).set_userdata_slot(object, CONTENTS, value.into());
    let error = value.is_none().then_some(error);
    task.failure.get_or_init(|| Box::new(Failure { error, traceback, notice }));
    Stage::Failed
}
