//! What a script's task keeps of the error that has ended it.

use std::rc::Rc;

use ciranda_scheduler::{State, Task, TaskError, listing};
use ciranda_vm::{Error, Result, Userdata, Value, Vm};

use crate::class::{data, holding};
use crate::lost::LostError;
use crate::state::state;

/// The most that a failure may hold at the memory limit, where no further task can be made.
const SHORT_FAILURE_BYTES: usize = 2 << 10;
const OUT_OF_MEMORY: &str = "not enough memory";

/// The contents of a task that has failed.
struct Failure {
    thrown: Thrown,
    traceback: Option<String>,
    report: Option<LostError>,
}

enum Thrown {
    Error(Rc<dyn TaskError>),
    Text(String),
    /// In the userdata's slot. An error would be a root, and the value might refer to the task.
    Value,
}

/// As [`Hooks::keep_error`](ciranda_scheduler::Hooks::keep_error).
pub(crate) fn keep_error(
    vm: &mut Vm,
    task: Task,
    error: Rc<dyn TaskError>,
    is_kill: bool,
) -> Result<Value> {
    let name = listing::name(vm, task);
    let mut traceback = state(vm).worker_traceback.take().or_else(|| error.traceback_text());
    let mut report = format!("{name} failed, and nobody awaited it: {}", error.text());
    if let Some(traceback) = traceback.as_ref().filter(|&traceback| !report.ends_with(traceback)) {
        report.extend(["\n", traceback]);
    }
    // The report, and about as much again for each of the error and the traceback.
    let fits = vm.make_room(report.len() * 3).is_ok() || report.len() * 3 <= SHORT_FAILURE_BYTES;
    let value = error.thrown_value(vm).filter(|value| value.as_str().is_none());
    let thrown = match value {
        // Raising a kill again would stop an awaiter whose own limits have not been reached.
        _ if is_kill => Thrown::Text(error.text().to_owned()),
        _ if !fits => {
            (report, traceback) =
                (format!("{name} failed, and nobody awaited it: {OUT_OF_MEMORY}"), None);
            Thrown::Text(OUT_OF_MEMORY.to_owned())
        }
        Some(_) => Thrown::Value,
        None => Thrown::Error(error),
    };
    let (bytes, number) = (report.len() * 3, task.number().unwrap_or_default());
    let report = (!is_kill).then(|| LostError::new(vm, number, report));

    let limit = vm.memory_limit();
    vm.set_memory_limit(None);
    let failure = vm.userdata(Failure { thrown, traceback, report }, 1).and_then(|failure| {
        vm.set_userdata_slot(failure, 0, value.into());
        vm.set_external_bytes(failure, bytes).map(|()| failure.into())
    });
    vm.set_memory_limit(limit);
    failure
}

fn failure_of(task: Task) -> Option<Userdata> {
    holding::<Failure>(task.contents()).filter(|_| task.state() == State::Failed)
}

/// Notes that a script has seen the task's error, if it has one, so that is not lost.
pub(super) fn mark_seen(task: Task) {
    let failure = failure_of(task);
    failure.as_ref().and_then(|failure| data::<Failure>(failure).report.as_ref()?.withdraw());
}

/// The error that awaiting a failed task raises.
pub(super) fn raise(vm: &mut Vm, task: Task) -> Error {
    mark_seen(task);
    let Some(failure) = failure_of(task) else { return Error::memory() };
    match &data::<Failure>(&failure).thrown {
        Thrown::Error(error) => error.clone().raise(vm),
        Thrown::Text(text) => Error::plain(text.clone()),
        Thrown::Value => Error::value(failure.slot(0).unwrap_or_default()),
    }
}

pub(super) fn traceback(task: Task) -> Option<String> {
    data::<Failure>(&failure_of(task)?).traceback.clone()
}
