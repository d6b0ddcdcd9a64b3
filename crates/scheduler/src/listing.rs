//! Says where tasks were spawned and where they wait, and finds deadlocks.

use std::fmt;

use ciranda_bytecode::short_source;
use ciranda_vm::{Function, Str, Thread, Vm};

use crate::wait::{Side, Source, Wait};
use crate::{State, Task, scheduler, scheduler_ref};

/// The name of the chunk with the task functions that are written in Lua. Listings skip its lines.
pub const LIBRARY_CHUNK: &[u8] = b"=[ciranda.task]";

/// How many frames of native functions and of that chunk may hide the script's own line.
const MAX_HIDDEN_FRAMES: usize = 16;

/// Whether `function` is written in Lua, and is not from that chunk.
#[inline]
pub fn is_scripts(function: Function) -> bool {
    function.prototype().is_some()
        && function.source().is_none_or(|source| source.as_bytes() != LIBRARY_CHUNK)
}

/// A line of a script.
#[derive(Clone, Copy)]
pub struct Line {
    /// The chunk's name, which is not rooted.
    pub(crate) source: Str,
    pub(crate) number: u32,
}

impl Line {
    /// The line of the script that called the running native function.
    #[inline]
    pub fn of_caller(vm: &Vm) -> Option<Self> {
        lines(vm.current_thread()).find(|line| !line.is_hidden())
    }

    #[inline]
    fn is_hidden(&self) -> bool {
        self.source.as_bytes() == LIBRARY_CHUNK
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let source = short_source(self.source.as_bytes());
        write!(f, "{}:{}", String::from_utf8_lossy(&source), self.number)
    }
}

/// The lines at which a thread stands, innermost first.
#[inline]
fn lines(thread: Thread) -> impl Iterator<Item = Line> {
    let frames = thread.lines().take(MAX_HIDDEN_FRAMES);
    frames.filter_map(|(function, line)| Some(Line { source: function.source()?, number: line? }))
}

/// The name of a task that has not ended, such as "task 7 (spawned at main.lua:3)".
pub fn name(vm: &Vm, task: Task) -> String {
    match (task.number(), task.root().task_label().as_str()) {
        (None, _) => scheduler_ref(vm).host_task_name.to_owned(),
        (Some(number), None) => format!("task {number}"),
        (Some(number), Some(source)) => {
            format!("task {number} (spawned at {})", Line { source, number: task.spawn_line })
        }
    }
}

/// What a live task is doing, such as "waits for a timer".
pub fn activity(vm: &Vm, task: Task) -> String {
    let is_in_library = lines(task.leaf(vm)).next().is_some_and(|line| line.is_hidden());
    let (verb, object) = match (task.state(), task.wait()) {
        (State::Running, _) => ("runs", ""),
        (State::Ready, _) | (_, Wait::None) => ("is ready", ""),
        _ if is_in_library => ("waits ", "for its tasks"),
        (_, Wait::Timer(_)) => ("waits ", "for a timer"),
        (_, Wait::Task(..)) => ("waits ", "for a task"),
        (_, Wait::Channel(_, Side::Send, _)) => ("waits ", "to send"),
        (_, Wait::Channel(_, Side::Receive, _)) => ("waits ", "to receive"),
        (_, Wait::Select { .. }) => ("waits ", "in a select"),
        (_, Wait::Mutex(_)) => ("waits ", "for a mutex"),
        (_, Wait::External(_)) => {
            let text = task.extras(|extras| extras.external.as_ref().map(|it| it.description()));
            ("waits ", text.unwrap_or_default())
        }
    };
    format!("{verb}{object}")
}

/// What a live task is doing, and where.
pub(crate) fn entry(vm: &Vm, task: Task) -> String {
    let line = lines(task.leaf(vm)).find(|line| !line.is_hidden());
    let place = line.map_or(String::new(), |line| format!(" at {line}"));
    format!("{} {}{place}", name(vm, task), activity(vm, task))
}

/// A line for each live task: those of the host, and then the others, oldest first.
pub fn all(vm: &Vm) -> String {
    let mut tasks: Vec<Task> = scheduler_ref(vm).tasks().collect();
    tasks.sort_by_key(|task| (task.number().is_some(), task.number));
    tasks.into_iter().map(|task| entry(vm, task)).collect::<Vec<_>>().join("\n")
}

/// Whether no task is ready, and nothing but another VM can make one so.
pub fn is_stuck(vm: &mut Vm) -> bool {
    let scheduler = scheduler(vm);
    !scheduler.has_ready()
        && scheduler.pending.of(Source::Host) + scheduler.pending.of(Source::Io) == 0
        && !scheduler.has_timer()
        && scheduler.next_cleanup_deadline().is_none()
}

/// The report of a deadlock, if the background has tasks and nothing can ever wake one. A shared
/// universe has none, since another thread may yet end any wait.
pub fn deadlock(vm: &mut Vm) -> Option<String> {
    if !scheduler(vm).has_background_tasks() || scheduler(vm).is_shared || !is_stuck(vm) {
        return None;
    }
    let workers = (scheduler(vm).hooks.confirm_deadlock)(vm)?;
    let mut report = "deadlock: every task waits, and nothing can wake one".to_owned();
    report.extend(all(vm).lines().flat_map(|line| ["\n\t", line]));
    let remote = workers.iter().flat_map(|listing| listing.lines());
    report.extend(remote.flat_map(|line| ["\n\tin a worker, ", line]));
    Some(report)
}
