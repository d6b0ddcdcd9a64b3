//! What a script's task keeps of the error that has ended it.

use std::rc::Rc;

use ciranda_persist::{Class, Parts, Reader};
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

/// A restored failure has the text of its error, or the value that was thrown. Whoever saved it
/// reports it if nobody awaits it.
pub(crate) struct FailureClass;

impl Class for FailureClass {
    fn name(&self) -> &str {
        "ciranda.task failure"
    }

    fn has(&self, object: Userdata) -> bool {
        object.get::<Failure>().is_some()
    }

    fn save(&self, _: &Vm, object: Userdata, parts: &mut Parts) -> std::result::Result<(), String> {
        let Failure { thrown, traceback, .. } = data(&object);
        let text = match thrown {
            Thrown::Error(error) => Some(error.text()),
            Thrown::Text(text) => Some(&text[..]),
            Thrown::Value => None,
        };
        parts.values.extend(object.slot(0).filter(|_| text.is_none()));
        for text in [text, traceback.as_deref()] {
            parts.data.byte(text.is_some().into());
            parts.data.text(text.unwrap_or_default().as_bytes());
        }
        Ok(())
    }

    fn create(&self, vm: &mut Vm, data: &[u8]) -> Result<Userdata> {
        vm.check_room(data.len())?;
        let mut input = Reader(data);
        let mut text = || -> Result<Option<String>> {
            let (is_there, text) = (input.byte()? != 0, input.text()?);
            Ok(is_there.then(|| String::from_utf8_lossy(text).into_owned()))
        };
        let (thrown, traceback) = (text()?.map_or(Thrown::Value, Thrown::Text), text()?);
        let failure = vm.userdata(Failure { thrown, traceback, report: None }, 1)?;
        vm.set_external_bytes(failure, data.len()).map(|()| failure)
    }

    fn fill(&self, vm: &mut Vm, object: Userdata, values: &[Value]) -> Result<()> {
        vm.set_userdata_slot(object, 0, values.first().copied().into());
        Ok(())
    }
}
