//! Tasks that the host advances itself, a budget at a time.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ciranda_scheduler::{self as scheduler, Halt, Inbox, Plan, TaskKey};
use ciranda_vm::{CallContext, builtins};

use super::embedder::{results_of, with_cx};
use crate::values::root::foreign;
use crate::{
    Coroutine, CoroutineStatus, Cx, Error, ErrorKind, FromLuaMulti, Function, IntoLuaMulti, Result,
    Resumed,
};

/// How much a step may do before it gives control back.
///
/// A step always makes some progress, and may run over a little: it cannot pause a host function,
/// a finaliser or a compilation. Only a [limit](Cx::set_fuel_limit) bounds those.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    fuel: Option<u64>,
    time: Option<Duration>,
}

impl Budget {
    /// Until the task ends, yields or waits.
    pub const UNLIMITED: Self = Self { fuel: None, time: None };

    /// This much [fuel](Cx::set_fuel_limit). The same script pauses at the same places in every run.
    pub const fn fuel(fuel: u64) -> Self {
        Self { fuel: Some(fuel), time: None }
    }

    /// This much time.
    pub const fn time(time: Duration) -> Self {
        Self { fuel: None, time: Some(time) }
    }
}

/// Why a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step<R> {
    /// The task returned these values, and is over.
    Done(R),
    /// The task's coroutine yielded these values. The next step resumes it.
    Yielded(R),
    /// The task waits for a future, a timer or another task. Step it again later.
    Pending,
    /// The budget is used up. The next step goes on from here, which may be inside a statement.
    /// Whatever the host chooses to run before that sees the task's work half done.
    OutOfFuel,
}

/// A call that the host advances with [`Task::step`]. It needs no executor.
///
/// Scripts cannot tell that they were paused. Dropping an unfinished task [cancels](Task::cancel)
/// it at the next call into the state.
///
/// ```
/// # use ciranda::{Budget, Lua, Step};
/// let mut lua = Lua::new()?;
/// let sum = lua.load("sum.lua", "local n = 0; for i = 1, ... do n = n + i end; return n")?;
/// let mut task = lua.task(&sum, 100_000)?;
/// let mut frames = 1;
/// let total: i64 = loop {
///     match task.step(&mut lua, Budget::fuel(10_000))? {
///         Step::Done(total) => break total,
///         _ => frames += 1,
///     }
/// };
/// assert_eq!(total, 5_000_050_000);
/// assert!(frames > 1);
/// # Ok::<(), ciranda::Error>(())
/// ```
#[must_use = "a task runs only when it is stepped"]
pub struct Task {
    /// `None` once it is over, and while its coroutine rests at a yield.
    key: Option<TaskKey>,
    /// Until it is over, the coroutine that it resumes.
    coroutine: Option<Coroutine>,
    /// The limits and data under which it resumes that coroutine.
    context: Option<Arc<CallContext>>,
    inbox: Arc<Inbox>,
}

impl Task {
    /// Runs the task, and the tasks that it has spawned, until it ends, yields or waits, or the
    /// budget is used up. Tasks in the background run too. Unless the state
    /// [interleaves](Cx::set_interleaving), one that is busy goes on until it waits, as this task does.
    ///
    /// After `Done` or an error from the script, further steps are errors.
    pub fn step<R: FromLuaMulti>(&mut self, cx: &mut Cx, budget: Budget) -> Result<Step<R>> {
        self.check_state(cx)?;
        let key = match (self.key, &self.coroutine) {
            (Some(key), _) => key,
            (None, Some(coroutine)) => {
                let key = cx.in_context(self.context.clone(), |cx| coroutine.start_task(cx, ()))?;
                *self.key.insert(key)
            }
            (None, None) => return Err(Error::new(ErrorKind::Misuse, "this task is over")),
        };
        cx.scoped(|cx| {
            let results = match cx.step_within(budget, Some(key)) {
                Halt::Ended(outcome) => results_of(cx.vm(), outcome),
                Halt::Busy => return Ok(Step::OutOfFuel),
                Halt::Idle(_) => return Ok(Step::Pending),
            };
            self.key = None;
            let Some(coroutine) = self.coroutine.take() else {
                return R::from_slots(cx, results?).map(Step::Done);
            };
            let (thread, results) = (coroutine.raw(cx)?, results?);
            if results.first(cx).is_truthy() && coroutine.status(cx)? == CoroutineStatus::Suspended
            {
                self.coroutine = Some(coroutine.clone());
            }
            Ok(match cx.resumed(thread, results)? {
                Resumed::Yielded(values) => Step::Yielded(values),
                Resumed::Returned(values) => Step::Done(values),
            })
        })
    }

    /// After a `Yielded` step, sets the values that the yield returns. Without this it returns none.
    pub fn reply(&mut self, cx: &mut Cx, values: impl IntoLuaMulti) -> Result<()> {
        let (None, Some(coroutine)) = (self.key, &self.coroutine) else {
            return Err(Error::new(ErrorKind::Misuse, "this task is not resting at a yield"));
        };
        self.key =
            Some(cx.in_context(self.context.clone(), |cx| coroutine.start_task(cx, values))?);
        Ok(())
    }

    /// Ends the task and those that it has spawned. `pcall` does not catch this.
    ///
    /// The `__close` handlers of its whole chain of coroutines run, innermost first, with an error
    /// that is not `nil`. Any that wait or run long finish in the background, where they have
    /// five million units of fuel.
    pub fn cancel(self, cx: &mut Cx) -> Result<()> {
        self.check_state(cx)?;
        drop(self);
        cx.read_inbox();
        Ok(())
    }

    fn check_state(&self, cx: &Cx) -> Result<()> {
        if Arc::ptr_eq(&self.inbox, &cx.state().inbox) { Ok(()) } else { Err(foreign()) }
    }
}

#[cfg(feature = "persist")]
impl Task {
    /// What a save holds of it: its record and its coroutine, either of which may be nil.
    pub(crate) fn parts(&self, cx: &mut Cx) -> Result<[ciranda_vm::Value; 2]> {
        self.check_state(cx)?;
        let record = self.key.and_then(|key| scheduler::scheduler(cx.vm()).find(key));
        let coroutine = self.coroutine.as_ref().map(|it| it.raw(cx)).transpose()?;
        Ok([record.into(), coroutine.into()])
    }

    /// The task with these rooted parts.
    pub(crate) fn from_parts(
        cx: &mut Cx,
        record: ciranda_vm::Value,
        coroutine: ciranda_vm::Value,
    ) -> Self {
        let key = scheduler::Task::from_value(record).map(|record| record.key());
        let coroutine = coroutine.as_thread().map(|thread| Coroutine::rooted(cx, thread));
        let context = cx.vm().call_context().cloned();
        Self { key, coroutine, context, inbox: cx.state().inbox.clone() }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            self.inbox.cancel_family(key);
        }
        if let Some(coroutine) = self.coroutine.take() {
            let context = self.context.take();
            let close =
                move |cx: &mut Cx| cx.in_context(context, |cx| cx.close_resting(&coroutine));
            self.inbox.run(move |vm| _ = with_cx(vm, close));
        }
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("key", &self.key).finish_non_exhaustive()
    }
}

impl Coroutine {
    /// Makes a task that resumes this coroutine with `args`, and again after each yield.
    ///
    /// ```
    /// # use ciranda::{Budget, Coroutine, Lua, Step};
    /// let mut lua = Lua::new()?;
    /// let guard: Coroutine = lua.eval("coroutine.create(function() return coroutine.yield('halt!') end)")?;
    /// let mut task = guard.task(&mut lua, ())?;
    /// assert_eq!(task.step(&mut lua, Budget::fuel(1000))?, Step::Yielded("halt!".to_string()));
    /// task.reply(&mut lua, "a friend")?;
    /// assert_eq!(task.step(&mut lua, Budget::fuel(1000))?, Step::Done("a friend".to_string()));
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn task(&self, cx: &mut Cx, args: impl IntoLuaMulti) -> Result<Task> {
        let key = Some(self.start_task(cx, args)?);
        let context = cx.vm().call_context().cloned();
        Ok(Task { key, coroutine: Some(self.clone()), context, inbox: cx.state().inbox.clone() })
    }

    fn start_task(&self, cx: &mut Cx, args: impl IntoLuaMulti) -> Result<TaskKey> {
        Ok(cx.start_family((&builtins::RESUME).into(), (self, args), true)?.key())
    }
}

impl Cx {
    /// Makes a task that calls `function`. It starts at its first step.
    pub fn task(&mut self, function: &Function, args: impl IntoLuaMulti) -> Result<Task> {
        let key = Some(self.start_family(function.raw(self)?.into(), args, true)?.key());
        Ok(Task { key, coroutine: None, context: None, inbox: self.state().inbox.clone() })
    }

    /// Runs the background within a budget: the tasks of [`Cx::spawn`], and those that have
    /// outlived the [`Task`] that spawned them. `Done` means that none is left.
    pub fn step_tasks(&mut self, budget: Budget) -> Step<()> {
        let scheduler = scheduler::scheduler(self.vm());
        // A kill is kept for `check_tasks` until the cleanup of its tasks is over.
        if !scheduler.is_cleaning_up_after_kill() {
            scheduler.last_kill = None;
        }
        match self.step_within(budget, None) {
            _ if !scheduler::scheduler(self.vm()).has_background_tasks() => Step::Done(()),
            Halt::Busy => Step::OutOfFuel,
            _ => Step::Pending,
        }
    }

    /// After a step that was `Pending`, the time from then until a script's next timer is due.
    pub fn next_timer(&self) -> Option<Duration> {
        self.state().next_timer.get()
    }

    fn step_within(&mut self, budget: Budget, task: Option<TaskKey>) -> Halt {
        let halt = self.step(Plan::budget(budget.fuel, budget.time, task));
        self.state().next_timer.set(if let Halt::Idle(next) = halt { next } else { None });
        halt
    }

    /// Closes the coroutine of a dropped task, if it rests at a yield.
    fn close_resting(&mut self, coroutine: &Coroutine) {
        if coroutine.status(self).is_ok_and(|status| status == CoroutineStatus::Suspended) {
            let args = (coroutine, Error::cancelled().message().to_owned());
            // With nobody left to tell, a coroutine that cannot be closed is left to the collector.
            if let Ok(task) = self.start_family((&builtins::ABORT).into(), args, false) {
                scheduler::clean_up(self.vm(), task);
            }
        }
    }
}
