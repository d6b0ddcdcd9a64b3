//! The tasks of a state, as a debugger lists them.

use ciranda_scheduler::{State, Task, TaskKey, listing, scheduler_ref};

use super::debugger;
use crate::{Coroutine, Cx};

/// Names a task of one state. Once the task has ended, it names nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskId(pub(super) TaskKey);

/// What a task is doing. Made by [`Cx::task_info`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskInfo {
    /// Such as `task 7 (spawned at main.lua:3)`.
    pub name: String,
    /// Such as `waits for a timer`, if it waits.
    pub wait: Option<String>,
    /// Whether it waits for [`Cx::resume_task`].
    pub is_stopped: bool,
    /// Its innermost coroutine, whose [frames](Coroutine::frames) are its stack.
    pub coroutine: Coroutine,
}

impl Cx {
    /// The task that is running, if one is.
    pub fn running_task(&self) -> Option<TaskId> {
        Task::current(self.vm_ref()).map(|task| TaskId(task.key()))
    }

    /// The tasks that have started and not ended: the host's, and then those of scripts, oldest first.
    pub fn live_tasks(&self) -> Vec<TaskId> {
        let mut tasks: Vec<Task> = scheduler_ref(self.vm_ref()).tasks().collect();
        tasks.sort_by_key(|task| task.number());
        tasks.into_iter().map(|task| TaskId(task.key())).collect()
    }

    /// What a task is doing, unless it has ended.
    pub fn task_info(&mut self, task: TaskId) -> Option<TaskInfo> {
        let vm = self.vm_ref();
        let task = scheduler_ref(vm).find(task.0)?;
        let (name, leaf) = (listing::name(vm, task), task.leaf(vm));
        let wait = (task.state() == State::Waiting).then(|| listing::activity(vm, task));
        let is_stopped = debugger::is_stopped(task);
        Some(TaskInfo { name, wait, is_stopped, coroutine: Coroutine::rooted(self, leaf) })
    }
}
