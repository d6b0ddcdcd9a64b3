//! Says where tasks were spawned and where they wait.

use std::fmt;

use ciranda::internal::tasks::{self, TaskKey, TaskState};
use ciranda_bytecode::short_source;
use ciranda_vm::{Str, Thread, Vm};

use super::GROUPS_CHUNK;
use super::object::{self, task_of};
use crate::state::state;
use crate::wait::{self, Wait};

/// How many frames of native functions and of `groups.lua` may hide the script's own line.
const MAX_HIDDEN_FRAMES: usize = 16;

/// A line of a script. `source` is not rooted.
#[derive(Clone, Copy)]
pub(crate) struct Line {
    pub source: Str,
    pub number: u32,
}

impl Line {
    fn is_hidden(&self) -> bool {
        self.source.as_bytes() == GROUPS_CHUNK
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}:{}",
            String::from_utf8_lossy(&short_source(self.source.as_bytes())),
            self.number
        )
    }
}

/// The lines at which a thread stands, innermost first.
fn lines(thread: Thread) -> impl Iterator<Item = Line> {
    let frames = thread.lines().take(MAX_HIDDEN_FRAMES);
    frames.filter_map(|(function, line)| Some(Line { source: function.source()?, number: line? }))
}

/// The line of the script that called the running native function.
pub(crate) fn caller(vm: &Vm) -> Option<Line> {
    lines(vm.current_thread()).find(|line| !line.is_hidden())
}

/// A line for each task, oldest first.
pub(crate) fn all(vm: &mut Vm) -> String {
    let mut entries: Vec<_> = tasks::all(vm).into_iter().filter_map(|key| entry(vm, key)).collect();
    entries.sort_by_key(|&(number, _)| number);
    entries.into_iter().map(|(_, entry)| entry).collect::<Vec<_>>().join("\n")
}

/// The report of a deadlock. `workers` are the listings of other VMs that are part of it.
pub(crate) fn deadlock(vm: &mut Vm, workers: &[String]) -> String {
    let mut report = "deadlock: every task waits, and nothing can wake one".to_owned();
    report.extend(all(vm).lines().flat_map(|line| ["\n\t", line]));
    let afar = workers.iter().flat_map(|listing| listing.lines());
    report.extend(afar.flat_map(|line| ["\n\tin a worker, ", line]));
    report
}

fn entry(vm: &mut Vm, key: TaskKey) -> Option<(u64, String)> {
    let object = tasks::handle(vm, key).as_userdata();
    let thread = tasks::vm_task(vm, key).and_then(|task| vm.task_thread(task));
    let lines = || thread.into_iter().flat_map(lines);
    let activity = match tasks::state(vm, key)? {
        TaskState::Lazy => return None,
        TaskState::Running => "runs".to_owned(),
        TaskState::Ready => "is ready".to_owned(),
        TaskState::Parked => {
            let what = match object.and_then(|object| wait::inspect(object, Wait::describe)) {
                Some(_) if lines().next().is_some_and(|line| line.is_hidden()) => "for its tasks",
                Some(what) => what,
                None if tasks::awaits_host(vm, key) => "for the host",
                None => "for a mutex",
            };
            format!("waits {what}")
        }
    };
    let line =
        lines().find(|line| !line.is_hidden()).map_or(String::new(), |line| format!(" at {line}"));
    let number = object.map_or(object::HOSTS_TASK, |object| task_of(&object).number);
    let name = match object.filter(|_| number != object::HOSTS_TASK) {
        Some(object) => object::name(object),
        None => state(vm).hosts_task_name.to_owned(),
    };
    Some((number, format!("{name} {activity}{line}")))
}
