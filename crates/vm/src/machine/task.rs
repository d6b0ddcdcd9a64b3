//! Runs a task: a root thread with the chain that it has resumed, which can be suspended anywhere.
//!
//! The VM keeps no list of tasks and no state of their lives: those are the scheduler's.
//! Waiting, preemption and cancelling act on the task, so `coroutine.*` never sees them.

use std::mem;

use super::boundary::TASK_BOUNDARY;
use super::driver::DriveOutcome;
use super::{Activity, EntryState, Reason, fuel};
use crate::object::{FrameFlags, FrameInfoWord, Results, ThreadState};
use crate::{
    Anchor, Call, Decision, Error, Kill, Result, Then, Thread, Traceback, Userdata, Value, Vm,
};

/// Says, after each slice of fuel that a task uses, whether that task must be killed.
pub type Supervisor = fn(&mut Vm) -> Option<Kill>;

/// What the VM needs to run a task. The caller keeps `record` and `root` alive.
pub struct Task {
    /// The scheduler's object for the task, which [`Vm::current_task`] returns.
    pub record: Userdata,
    /// The thread from [`Vm::new_task`].
    pub root: Thread,
    /// The rest of the task's state, which most suspended tasks do not have.
    pub saved: Option<SavedTask>,
    /// Whether the last run was under a kill, and its `__close` handlers used up their fuel.
    pub is_grace_spent: bool,
}

impl Task {
    /// A task that is about to be run.
    #[inline]
    pub fn new(record: Userdata, root: Thread, saved: Option<SavedTask>) -> Self {
        Self { record, root, saved, is_grace_spent: false }
    }
}

/// The state of a task that was suspended inside a coroutine, or with an error on its way out.
pub struct SavedTask {
    /// The thread that goes on.
    leaf: Anchor,
    tracebacks: Vec<Traceback>,
    is_error_escaping: bool,
    /// The kill whose `__close` handlers are running.
    pub kill: Option<Kill>,
}

/// How a run of a task starts.
#[derive(Clone, Copy)]
pub enum Resume {
    /// The task starts, or goes on from where it was suspended.
    Continue,
    /// Its chain is closed with this error, innermost first, and it fails.
    Cancel(Value),
    /// As `Cancel`, but the `__close` handlers have only the run's fuel.
    Kill(Kill),
    /// It goes on under a kill that has struck already, with only the run's fuel.
    ContinueKilled(Kill),
    /// Its root's pending variables are closed with no error, as when a state is closed.
    Exit,
}

/// How a run of a task ended.
#[derive(Debug)]
pub enum TaskOutcome {
    /// It returned so many results, which have been pushed.
    Finished(usize),
    /// It raised an error, or was killed or cancelled.
    Failed(Error),
    /// A native function has suspended it.
    Pending,
    /// It has used up its budget.
    OutOfFuel,
}

impl SavedTask {
    /// The state of a task that goes on in `leaf`.
    pub fn in_thread(vm: &mut Vm, leaf: Thread) -> Self {
        let leaf = vm.anchor(leaf.into());
        Self { leaf, tracebacks: Vec::new(), is_error_escaping: false, kill: None }
    }

    /// The innermost thread of the task.
    pub fn leaf(&self, vm: &Vm) -> Thread {
        vm.anchored(self.leaf).as_thread().expect("the anchor holds a thread")
    }

    /// The tracebacks of the error that is on its way out of the task.
    pub fn tracebacks(&self) -> &[Traceback] {
        &self.tracebacks
    }
}

impl Thread {
    /// The label that [`Vm::new_task`] gave this root, until [`Vm::free_task`].
    pub fn task_label(self) -> Value {
        if self.capacity() == 0 { Value::NIL } else { self.stack.get().get() }
    }

    /// Whether it, or a thread that has resumed it, has a `<close>` variable to close.
    pub fn chain_has_pending_close(self) -> bool {
        self.chain().any(|thread| thread.has_closable_from(thread.stack.get()))
    }
}

impl Vm {
    /// Pops a function and the `arguments` slots above it, and makes the root of a task that will
    /// call it. The root keeps `label` alive, and has the hook of the running thread.
    #[inline]
    pub fn new_task(&mut self, arguments: usize, label: Value) -> Result<Thread> {
        assert!(arguments < self.top(), "the function and its arguments are on the stack");
        let function = self.thread.top.get().sub(arguments + 1);
        // The arguments become registers, unless the function takes any number of them.
        let registers = function.get().as_closure().map_or(arguments + 2, |closure| {
            let (proto, size) = (closure.proto, closure.proto.frame_size());
            if proto.portable.is_vararg { size + arguments } else { size.max(arguments) }
        });
        let root = Thread::new(&mut self.heap, label, 2 + registers.next_multiple_of(2))?;
        self.lock.as_ref().inspect(|lock| lock.thread_made());
        root.make_root();
        root.set_state(ThreadState::Active);
        let base = root.slot_at(1);
        base.copy_from(function, arguments + 1);
        root.top.set(base.add(arguments + 1));
        let boundary = root.push_boundary(&TASK_BOUNDARY, base);
        root.begin_request(boundary, base, Then::step(Reason::Host as u8).protected())?;
        self.thread.top.set(function);
        if let Some(hook) = self.hook(self.thread) {
            self.set_hook(root, Some(hook));
        }
        Ok(root)
    }

    /// Frees the stack of a task that has ended, or that will never start.
    #[inline]
    pub fn free_task(&mut self, root: Thread) {
        self.finish_thread(root);
    }

    /// Whether a call or a task is in progress on this OS thread.
    pub fn is_running(&self) -> bool {
        self.entry.nesting > 0
    }

    /// Runs a task that is not running until it ends, waits, or has used about `fuel`. There must
    /// be [room to nest](Vm::can_nest). [SAFE POINT]
    ///
    /// The run may pass to another task, which then replaces `task`: by [`Call::switch_task`], or
    /// because `successor` names one. That is asked when a task has returned at most one value, and
    /// if it answers, the task is over and freed.
    #[inline]
    pub fn run_task(
        &mut self,
        task: &mut Task,
        resume: Resume,
        fuel: Option<u64>,
        mut successor: impl FnMut(&mut Vm, Option<Value>) -> Option<(Userdata, Thread)>,
    ) -> TaskOutcome {
        let activity = self.begin_activity(Activity::Host);
        let outer = self.park();
        self.entry = EntryState {
            task: Some(task.record),
            nesting: outer.nesting() + 1,
            levels: 1,
            budget: fuel.map(|fuel| fuel::signed(fuel).max(1)),
            ..EntryState::idle(task.root)
        };
        let leaf = task.saved.take().map_or(task.root, |saved| self.restore_task(saved));
        self.switch_to(leaf);
        let started = match resume {
            Resume::Continue => {
                self.grant_fuel();
                self.start_task()
            }
            _ => self.stop_task(resume, fuel),
        };
        if let Err(error) = started {
            self.throw(error);
        }
        self.begin_activity(Activity::Lua);
        let ending = loop {
            let ending = self.drive();
            let result = (ending == DriveOutcome::Returned).then(|| self.plain_result()).flatten();
            let Some((record, root)) = result.and_then(|result| successor(self, result)) else {
                break ending;
            };
            self.switch_task(record, root, true);
        };

        self.begin_activity(activity);
        let root = self.entry.root;
        (task.record, task.root) = (self.entry.task.expect("a task is running"), root);
        let outcome =
            (ending == DriveOutcome::Returned).then(|| self.boundary_outcome(root.frame.get()));
        if outcome.is_none() && !self.is_plain_task() {
            task.saved = Some(self.save_task());
        }
        task.is_grace_spent = self.entry.kill.is_some() && self.entry.grace <= 0;
        if self.switch_observer.is_some() {
            self.report_switch(outer.thread());
        }
        self.unpark(outer);
        match outcome {
            None if ending == DriveOutcome::Pending => TaskOutcome::Pending,
            None => TaskOutcome::OutOfFuel,
            Some(Err(error)) => TaskOutcome::Failed(error),
            Some(Ok(count)) => self
                .receive(root.slot_at(1), count, "too many results")
                .map_or_else(TaskOutcome::Failed, |()| TaskOutcome::Finished(count)),
        }
    }

    /// The one result, or none, of a task that has returned, if another may take over its run.
    #[inline(always)]
    fn plain_result(&self) -> Option<Option<Value>> {
        let boundary = self.thread.frame.get();
        let count = self.thread.top.get().since(boundary.base.get());
        let is_plain = count <= 1 && !boundary.has(FrameFlags::FAILED) && self.can_switch_task();
        is_plain.then(|| (count == 1).then(|| boundary.base.get().get()))
    }

    /// Whether the running task can give the rest of its run to another.
    #[inline(always)]
    pub fn can_switch_task(&self) -> bool {
        self.is_plain_task() && self.entry.levels == 1 && self.switch_observer.is_none()
    }

    #[inline(always)]
    fn switch_task(&mut self, record: Userdata, root: Thread, has_ended: bool) {
        let old = self.thread;
        (self.entry.task, self.entry.root) = (Some(record), root);
        self.switch_to(root);
        if has_ended {
            self.free_task(old);
        }
        if let Err(error) = self.start_task() {
            self.throw(error);
        }
    }

    /// Calls the running task's function, unless that has been done.
    #[inline(always)]
    fn start_task(&mut self) -> Result<()> {
        if !self.thread.frame.get().has(FrameFlags::BOUNDARY) {
            return Ok(());
        }
        self.begin_call(self.thread.slot_at(1), FrameInfoWord::new(Results::NATIVE))
    }

    #[cold]
    fn stop_task(&mut self, resume: Resume, fuel: Option<u64>) -> Result<()> {
        if let Resume::Kill(_) = resume {
            // Once the grace is spent, the many tasks that are left must end cheaply.
            let traceback = (fuel != Some(0)).then(|| self.charged_traceback(self.thread));
            self.tracebacks = traceback.into_iter().collect();
            self.settle_fuel();
        }
        if let Resume::Kill(kill) | Resume::ContinueKilled(kill) = resume {
            (self.entry.kill, self.entry.grace) = (Some(kill), fuel.map_or(0, fuel::signed));
        }
        self.grant_fuel();
        match resume {
            Resume::Continue | Resume::ContinueKilled(_) => self.start_task(),
            Resume::Kill(kill) => Err(Error::kill(kill)),
            Resume::Cancel(error) => {
                self.tracebacks.clear();
                self.abort(error)
            }
            Resume::Exit => {
                for thread in self.thread.chain().filter(|&thread| thread != self.entry.root) {
                    while thread.pop_closable_from(thread.stack.get()).is_some() {}
                }
                self.abort(Value::NIL)
            }
        }
    }

    /// Whether the running task is wholly described by its root.
    #[inline(always)]
    fn is_plain_task(&self) -> bool {
        self.thread == self.entry.root && self.entry.kill.is_none() && self.tracebacks.is_empty()
    }

    fn save_task(&mut self) -> SavedTask {
        SavedTask {
            leaf: self.anchor(self.thread.into()),
            tracebacks: self.take_tracebacks(),
            is_error_escaping: mem::take(&mut self.is_error_escaping),
            kill: self.entry.kill,
        }
    }

    fn restore_task(&mut self, saved: SavedTask) -> Thread {
        let leaf = saved.leaf(self);
        self.release(saved.leaf);
        (self.tracebacks, self.is_error_escaping) = (saved.tracebacks, saved.is_error_escaping);
        leaf
    }

    /// The record of the task that runs.
    #[inline]
    pub fn current_task(&self) -> Option<Userdata> {
        self.entry.task
    }

    /// Whether a task runs, with no Rust code between it and the running function. The `__close`
    /// handlers of a killed task can suspend it too, unless the host is unwinding.
    #[inline]
    pub fn can_suspend(&self) -> bool {
        let entry = &self.entry;
        entry.task.is_some()
            && entry.levels == 1 + if entry.kill.is_none() { entry.continuable_levels } else { 0 }
            && entry.kill.is_none_or(|kill| kill != Kill::Host && !entry.must_abort)
    }

    /// The kill whose `__close` handlers are running.
    #[inline]
    pub fn current_kill(&self) -> Option<Kill> {
        self.entry.kill
    }

    /// Has the running task's run end as soon as it can be suspended. For a [`Supervisor`].
    pub fn preempt_task(&mut self) {
        self.entry.budget = Some(0);
    }

    /// Sets what is asked about the running task after each slice of fuel.
    pub fn set_supervisor(&mut self, supervisor: Supervisor) {
        self.supervisor = supervisor;
    }
}

impl Call {
    /// Suspends the running task, which [can be](Vm::can_suspend). The function goes on at `then`.
    #[inline]
    pub fn suspend_task(&mut self, then: Then) -> Decision {
        debug_assert!(self.can_suspend());
        // The scheduler holds on to what the function's slots keep alive.
        self.guard_slots();
        self.top_frame().wait_at(self.thread.top.get(), then);
        Decision::SUSPEND
    }

    /// After [`Call::suspend_task`], gives the rest of this run to a task that has no
    /// [`SavedTask`], if that [can be done](Vm::can_switch_task). [SAFE POINT]
    #[inline(always)]
    pub fn switch_task(&mut self, record: Userdata, root: Thread) -> Decision {
        Vm::switch_task(self, record, root, false);
        Decision::CONTINUE
    }
}
