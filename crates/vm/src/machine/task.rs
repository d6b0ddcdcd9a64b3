//! Tasks: a root thread with the chain that it has resumed, which can be suspended anywhere.
//!
//! Waiting, preemption and cancelling act on the task, so `coroutine.*` never sees them.

use super::boundary::TASK_BOUNDARY;
use super::driver::Stop;
use super::{EntryState, Reason, fuel};
use crate::object::{FrameInfoWord, Results, ThreadState};
use crate::{Anchor, Error, Kill, Result, Then, Thread, Value, Vm};

/// Names a task. It is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TaskId {
    index: u32,
    generation: u32,
}

/// How a run of a task ended.
#[derive(Debug)]
pub enum TaskOutcome {
    /// It returned so many results, which have been pushed. The task is gone.
    Finished(usize),
    /// It raised an error, or was killed or cancelled. The task is gone.
    Failed(Error),
    /// A native function has suspended it.
    Pending,
    /// It has used up its budget.
    OutOfFuel,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Unstarted,
    Parked,
    Running,
}

#[derive(Clone, Copy)]
struct Task {
    root: Anchor,
    /// The thread that goes on when it next runs.
    leaf: Anchor,
    /// The error of a cancel that has yet to take effect.
    cancel: Option<Anchor>,
    progress: Progress,
}

#[derive(Default)]
pub(crate) struct Tasks {
    /// Each with its generation.
    slots: Vec<(u32, Option<Task>)>,
    free: Vec<u32>,
}

impl Tasks {
    /// What they count as toward the memory limit.
    #[cfg(feature = "stress")]
    pub(crate) fn bytes(&self) -> usize {
        self.slots.iter().filter(|slot| slot.1.is_some()).count() * size_of::<Task>()
    }

    #[inline]
    fn get(&self, id: TaskId) -> Option<Task> {
        self.slots.get(id.index as usize).filter(|slot| slot.0 == id.generation)?.1
    }

    #[inline]
    fn set(&mut self, id: TaskId, task: Task) {
        self.slots[id.index as usize].1 = Some(task);
    }

    fn insert(&mut self, task: Task) -> TaskId {
        let index = self.free.pop().unwrap_or_else(|| {
            self.slots.push((0, None));
            self.slots.len() as u32 - 1
        });
        let id = TaskId { index, generation: self.slots[index as usize].0 };
        self.set(id, task);
        id
    }

    fn remove(&mut self, id: TaskId) {
        self.slots[id.index as usize] = (id.generation.wrapping_add(1), None);
        if id.generation < u32::MAX {
            self.free.push(id.index);
        }
    }
}

impl Vm {
    /// Pops a function and the `arguments` slots above it, and makes a task that will call it.
    pub fn new_task(&mut self, arguments: usize) -> Result<TaskId> {
        assert!(arguments < self.top(), "the function and its arguments are on the stack");
        let function = self.thread.top.get().sub(arguments + 1);
        self.heap.check_room(size_of::<Task>())?;
        let root = self.new_thread(function.get(), 1 + arguments)?;
        root.make_root();
        root.set_state(ThreadState::Active);
        let base = root.slot_at(1);
        base.copy_from(function, arguments + 1);
        root.stack.get().set(Value::NIL);
        root.top.set(base.add(arguments + 1));
        let boundary = root.push_boundary(&TASK_BOUNDARY, base);
        root.begin_request(boundary, base, Then::step(Reason::Host as u8).protected())?;
        self.thread.top.set(function);

        self.heap.charge_unchecked(size_of::<Task>());
        let [root, leaf] = [root; 2].map(|thread| self.anchor(thread.into()));
        Ok(self.tasks.insert(Task { root, leaf, cancel: None, progress: Progress::Unstarted }))
    }

    fn anchored_thread(&self, anchor: Anchor) -> Thread {
        self.anchored(anchor).as_thread().expect("a task's anchors hold threads")
    }

    /// Runs a task until it ends, waits, or has used about `fuel`. [SAFE POINT]
    pub fn run_task(&mut self, id: TaskId, fuel: Option<u64>) -> TaskOutcome {
        self.enter_task(id, fuel, None)
    }

    /// Ends a task that is not running, with `grace` fuel for its `__close` methods. [SAFE POINT]
    pub fn kill_task(&mut self, id: TaskId, reason: Kill, grace: u64) -> TaskOutcome {
        self.enter_task(id, Some(grace), Some(reason))
    }

    fn enter_task(&mut self, id: TaskId, fuel: Option<u64>, kill: Option<Kill>) -> TaskOutcome {
        let Some(task) = self.tasks.get(id).filter(|task| task.progress != Progress::Running)
        else {
            return TaskOutcome::Failed(Error::plain("the task has ended or is already running"));
        };
        if !self.can_nest() {
            return TaskOutcome::Pending;
        }
        self.tasks.set(id, Task { progress: Progress::Running, cancel: None, ..task });
        let (outer, root) = (self.park(), self.anchored_thread(task.root));
        let budget = fuel.map(|fuel| fuel::signed(fuel).max(1));
        let nesting = outer.nesting() + 1;
        self.entry =
            EntryState { task: Some(id), nesting, levels: 1, budget, ..EntryState::idle(root) };
        self.switch_to(self.anchored_thread(task.leaf));
        if kill.is_some() {
            // Once the grace is spent, the many tasks that are left must end cheaply.
            let traceback = (fuel != Some(0)).then(|| self.charged_traceback(self.thread));
            self.tracebacks = traceback.into_iter().collect();
            self.settle_fuel();
            (self.entry.kill, self.entry.grace) = (kill, fuel.map_or(0, fuel::signed));
        }
        self.grant_fuel();

        let started = match task.cancel {
            cancel if let Some(reason) = kill => {
                cancel.into_iter().for_each(|anchor| self.release(anchor));
                Err(Error::kill(reason))
            }
            Some(anchor) => {
                let error = self.anchored(anchor);
                self.release(anchor);
                self.tracebacks.clear();
                self.abort(error)
            }
            None if task.progress == Progress::Unstarted => {
                self.begin_call(root.slot_at(1), FrameInfoWord::new(Results::NATIVE))
            }
            None => Ok(()),
        };
        if let Err(error) = started {
            self.throw(error);
        }
        let stop = self.drive();

        let outcome = (stop == Stop::Returned).then(|| self.boundary_outcome(root.frame.get()));
        self.set_anchored(task.leaf, self.thread.into());
        if self.switch_observer.is_some() {
            self.report_switch(outer.thread());
        }
        self.unpark(outer);
        let cancel = self.tasks.get(id).and_then(|task| task.cancel);
        let Some(outcome) = outcome else {
            self.tasks.set(id, Task { progress: Progress::Parked, cancel, ..task });
            return if stop == Stop::Pending {
                TaskOutcome::Pending
            } else {
                TaskOutcome::OutOfFuel
            };
        };
        let outcome = outcome.and_then(|count| {
            self.receive(root.slot_at(1), count, "too many results").map(|()| count)
        });
        self.finish_thread(root);
        [task.root, task.leaf].into_iter().chain(cancel).for_each(|anchor| self.release(anchor));
        self.heap.refund(size_of::<Task>());
        self.tasks.remove(id);
        outcome.map_or_else(TaskOutcome::Failed, TaskOutcome::Finished)
    }

    /// Makes the task's next run close its chain with `error`, innermost first, and fail.
    pub fn cancel_task(&mut self, id: TaskId, error: Value) {
        if let Some(task) = self.tasks.get(id).filter(|task| task.cancel.is_none()) {
            let cancel = Some(self.anchor(error));
            self.tasks.set(id, Task { cancel, ..task });
        }
    }

    /// The task that runs.
    #[inline]
    pub fn current_task(&self) -> Option<TaskId> {
        self.entry.task
    }

    /// Whether a task runs, with no Rust code between it and the running function.
    #[inline]
    pub fn can_suspend(&self) -> bool {
        self.entry.task.is_some() && self.entry.levels == 1 && self.entry.kill.is_none()
    }

    /// The innermost thread of a task that has not ended.
    pub fn task_thread(&self, id: TaskId) -> Option<Thread> {
        let leaf = self.anchored_thread(self.tasks.get(id)?.leaf);
        Some(if self.entry.task == Some(id) { self.thread } else { leaf })
    }
}
