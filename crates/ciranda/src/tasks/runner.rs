//! Runs the tasks that the scheduler picks, within a budget, and deals with their ends.

use std::time::Duration;

use ciranda_vm::limits::KILL_GRACE_FUEL;
use ciranda_vm::{self as vm, Kill, TaskOutcome, Value as Raw, Vm};

use crate::mailbox::Message;
use crate::state::State;
use crate::tasks::scheduler::{FamilyId, Record, Stop, TaskKey};
use crate::threads::mutex::{self, Owner};
use crate::values::convert::multi::Slots;
use crate::{Budget, Cx, Error, ErrorKind, IntoLuaMulti, Result, panics};

/// The fuel that a task may use before another family has a turn.
const TURN_FUEL: u64 = 10_000;
/// What switching to a task costs, so that tasks which do nothing else still use up a budget.
const SWITCH_FUEL: u64 = 8;
/// How many tasks run between two looks at the timers and the limits, unless they use [`TURN_FUEL`].
const RUNS_PER_TICK: u32 = 64;
/// The fuel that a driver uses in one poll: about half a millisecond.
const POLL_FUEL: u64 = 100_000;
/// The time that a driver takes in one poll, if host functions make that fuel last longer.
const POLL_TIME: Duration = Duration::from_millis(1);
/// How many host futures may be pending in one poll. Tokio refuses all work to a task that has done
/// 128 operations in one poll, so going on would poll thousands of futures in vain.
const POLL_HOST_WAITS: u32 = 64;
/// The fuel that the `__close` handlers of a dropped task get at once. The rest of them run in the
/// background.
const ABANDON_FUEL: u64 = 100_000;
/// The fuel for the `__close` handlers of all the tasks that one limit or interrupt ends.
const ALL_KILLS_GRACE_FUEL: u64 = 500_000;

/// What is left of a budget.
pub(crate) struct Meter {
    fuel: Option<u64>,
    /// On the real clock.
    until: Option<Duration>,
    preempts: bool,
    is_for_driver: bool,
    /// How many more runs may end in a wait for a host's future.
    host_waits: Option<u32>,
    runs: u32,
    /// Whether the tasks have been told of a limit. Once is enough, until they have all ended.
    has_killed: bool,
}

impl Meter {
    pub(crate) fn new(cx: &Cx, budget: Budget) -> Self {
        let until = budget.time.map(|time| cx.state().time.real().saturating_add(time));
        Self {
            fuel: budget.fuel,
            until,
            preempts: true,
            is_for_driver: false,
            ..Self::cooperative()
        }
    }

    /// What a driver may do before it gives the executor a turn.
    pub(crate) fn for_poll(cx: &Cx) -> Self {
        let until = Some(cx.state().time.real().saturating_add(POLL_TIME));
        let host_waits = Some(POLL_HOST_WAITS);
        Self { fuel: Some(POLL_FUEL), until, preempts: true, host_waits, ..Self::cooperative() }
    }

    /// Lets each task run until it waits.
    pub(crate) fn cooperative() -> Self {
        Self {
            fuel: None,
            until: None,
            preempts: false,
            is_for_driver: true,
            host_waits: None,
            runs: 0,
            has_killed: false,
        }
    }

    fn slice(&self) -> Option<u64> {
        self.preempts.then(|| self.fuel.map_or(TURN_FUEL, |fuel| fuel.clamp(1, TURN_FUEL)))
    }

    /// Never true before the first run, so that every step makes progress.
    fn is_spent(&self, state: &State) -> bool {
        self.runs > 0
            && (self.fuel == Some(0)
                || self.host_waits == Some(0)
                || self.until.is_some_and(|until| state.time.real() >= until))
    }
}

/// Why [`Cx::run_tasks`] returned.
pub(crate) enum Halt {
    /// Nothing is ready. The next timer is due after this long.
    Idle(Option<Duration>),
    Spent,
    /// The stepped task has ended. Its results are in the top slots.
    Ended(Result<Slots>),
    /// A task that the host spawned has ended, and the host has its outcome.
    Delivered,
}

/// Stops a task from outside. It ends when it next runs.
pub(crate) fn stop(vm: &mut Vm, state: &State, key: TaskKey, why: Stop, error: Raw) {
    let mut scheduler = state.scheduler.borrow_mut();
    let Some(record) = scheduler.get_mut(key) else { return };
    match (record.stop, why) {
        (Some(Stop::Kill(_)), _) | (Some(Stop::Cancel), Stop::Cancel) => return,
        (_, Stop::Cancel) => vm.cancel_task(record.task, error),
        (_, Stop::Kill(_)) => {}
    }
    (record.stop, record.is_stop_new) = (Some(why), true);
    drop(scheduler);
    mutex::stop_waiting(vm, state, Owner::Task(key));
    state.wake(key);
}

impl Cx {
    /// Makes a ready task that founds a family.
    pub(crate) fn found_task(
        &mut self,
        function: Raw,
        args: impl IntoLuaMulti,
        is_stepped: bool,
    ) -> Result<TaskKey> {
        let task = self.scoped(|cx| {
            let count = cx.push_call(function, args)?;
            cx.allocate(|vm| vm.new_task(count))
        })?;
        let mut scheduler = self.state().scheduler.borrow_mut();
        let family = scheduler.found_family(is_stepped);
        let key = scheduler.add(task, family);
        drop(scheduler);
        self.state().wake(key);
        Ok(key)
    }

    pub(crate) fn family_of(&self, key: TaskKey) -> Option<FamilyId> {
        self.state().scheduler.borrow().get(key).map(|record| record.family)
    }

    #[cold]
    pub(crate) fn read_messages(&mut self) {
        for message in self.state().mailbox.take_messages() {
            // One message's panic must not lose the others.
            panics::contain(|| match message {
                Message::Wake(key) => self.state().wake(key),
                Message::Abandon(key) => self.abandon(key),
                Message::Run(job) => job(self),
            });
        }
        panics::resume();
    }

    fn stop_each(&mut self, keys: Vec<TaskKey>, why: Stop) {
        let error = self.error_value(&Error::cancelled());
        let (vm, state) = self.parts();
        keys.into_iter().for_each(|key| stop(vm, state, key, why, error));
    }

    /// Cancels a task and its family, and starts their `__close` handlers.
    fn abandon(&mut self, key: TaskKey) {
        let Some(family) = self.family_of(key) else { return };
        let members = self.state().scheduler.borrow().members(family);
        self.stop_each(members.clone(), Stop::Cancel);
        self.state().scheduler.borrow_mut().stop_stepping(family);
        self.run_abandoned(members);
    }

    pub(crate) fn run_abandoned(&mut self, keys: Vec<TaskKey>) {
        self.run_out(keys, &mut Meter::new(self, Budget::fuel(ABANDON_FUEL)));
    }

    /// Runs the families of these tasks until each of them has ended or waits, or a limit is reached.
    fn run_out(&mut self, keys: Vec<TaskKey>, meter: &mut Meter) {
        for key in keys {
            while let Some(family) = self.family_of(key).filter(|_| !meter.is_spent(self.state())) {
                if self.fuel_left() == Some(0) || self.state().due_kill().is_some() {
                    return;
                }
                let Some(next) = self.state().scheduler.borrow_mut().start_next(family) else {
                    break;
                };
                let top = self.vm().top();
                self.run_task(next, meter, None);
                self.vm().truncate(top);
            }
        }
    }

    /// Cancels every task, before the state is closed.
    pub(crate) fn abandon_all_tasks(&mut self) {
        panics::contain(|| {
            self.enter();
            let keys: Vec<_> = self.state().scheduler.borrow().keys().collect();
            if !keys.is_empty() {
                self.stop_each(keys.clone(), Stop::Cancel);
                let budget = self.fuel_left().map_or(Budget::UNLIMITED, Budget::fuel);
                self.run_out(keys, &mut Meter::new(self, budget));
            }
        });
    }

    /// Stops all that a step or a driver runs, when one of the entry's limits is reached.
    fn kill_all(&mut self, kill: Kill, family: Option<FamilyId>) {
        let scheduler = self.state().scheduler.borrow();
        let mut keys = match family {
            Some(family) => scheduler.members(family),
            None => {
                let is_stepped =
                    |key| scheduler.get(key).is_some_and(|task| scheduler.is_stepped(task.family));
                scheduler.keys().filter(|&key| !is_stepped(key)).collect()
            }
        };
        let is_killed = |task: &Record| matches!(task.stop, Some(Stop::Kill(_)));
        keys.retain(|&key| !scheduler.get(key).is_some_and(is_killed));
        drop(scheduler);
        if !keys.is_empty() {
            self.state().scheduler.borrow_mut().kill_grace = ALL_KILLS_GRACE_FUEL;
            self.stop_each(keys, Stop::Kill(kill));
            self.end_kill(kill);
        }
    }

    fn tick(&mut self, meter: &mut Meter, family: Option<FamilyId>) {
        if let Some(kill) = self.state().due_kill().filter(|_| !meter.has_killed) {
            meter.has_killed = true;
            self.kill_all(kill, family);
        }
        let hooks = self.state().scheduler.borrow().hooks;
        if let Some(hooks) = hooks {
            (hooks.tick)(self.vm());
        }
    }

    fn start_next(&mut self, family: Option<FamilyId>, prefer_background: bool) -> Option<TaskKey> {
        let mut scheduler = self.state().scheduler.borrow_mut();
        match family {
            Some(family) if prefer_background => {
                scheduler.start_background().or_else(|| scheduler.start_next(family))
            }
            Some(family) => scheduler.start_next(family).or_else(|| scheduler.start_background()),
            None => scheduler.start_background(),
        }
    }

    /// Runs the background, by turns with the family of `stepped`, until there is something to tell.
    pub(crate) fn run_tasks(&mut self, meter: &mut Meter, stepped: Option<TaskKey>) -> Halt {
        if !self.vm().can_nest() {
            return Halt::Idle(None);
        }
        let mut is_tick_due = meter.runs == 0 || !meter.preempts;
        let mut fuel_at_tick = self.vm().fuel_used();
        loop {
            self.release_roots();
            if self.state().mailbox.has_messages() {
                self.read_messages();
            }
            let family = stepped.and_then(|key| self.family_of(key));
            if stepped.is_some() && family.is_none() {
                return Halt::Ended(Err(Error::cancelled()));
            }
            if is_tick_due {
                self.tick(meter, family);
                fuel_at_tick = self.vm().fuel_used();
            }
            let mut scheduler = self.state().scheduler.borrow_mut();
            scheduler.is_driven = meter.is_for_driver;
            let has_work =
                scheduler.has_background_work() || family.is_some_and(|id| scheduler.has_ready(id));
            let hooks = scheduler.hooks;
            drop(scheduler);
            if has_work && meter.is_spent(self.state()) {
                return Halt::Spent;
            }
            let prefer_background = meter.runs % 2 == 1;
            let mut next = self.start_next(family, prefer_background);
            if next.is_none() {
                if meter.is_spent(self.state()) && hooks.is_some() {
                    // The hook may move a virtual clock, which only a step with budget left may do.
                    return Halt::Spent;
                }
                let next_timer = hooks.and_then(|hooks| (hooks.idle)(self.vm()));
                next = self.start_next(family, false);
                if next.is_none() {
                    meter.has_killed = false;
                    return Halt::Idle(next_timer);
                }
            }
            if let Some(halt) = next.and_then(|next| self.run_task(next, meter, stepped)) {
                return halt;
            }
            is_tick_due = meter.runs.is_multiple_of(RUNS_PER_TICK)
                || self.vm().fuel_used().wrapping_sub(fuel_at_tick) >= TURN_FUEL;
        }
    }

    /// As [`Cx::run_tasks`], for a caller that has no use for [`Halt::Delivered`].
    pub(crate) fn run_tasks_past_deliveries(
        &mut self,
        meter: &mut Meter,
        stepped: Option<TaskKey>,
    ) -> Halt {
        loop {
            match self.run_tasks(meter, stepped) {
                Halt::Delivered => {}
                halt => return halt,
            }
        }
    }

    /// Gives a turn to a task that the scheduler has marked as running.
    fn run_task(
        &mut self,
        key: TaskKey,
        meter: &mut Meter,
        stepped: Option<TaskKey>,
    ) -> Option<Halt> {
        let mut scheduler = self.state().scheduler.borrow_mut();
        let awaited = scheduler.take_awaited(key);
        let record = scheduler.get_mut(key).expect("only the runner ends a running task");
        let (task, stop) =
            (record.task, record.stop.filter(|_| std::mem::take(&mut record.is_stop_new)));
        let grace = scheduler.kill_grace.min(KILL_GRACE_FUEL.cast_unsigned());
        drop(scheduler);
        // The future goes before the `__close` handlers run, as it is the innermost thing.
        if let Some(call) = awaited.filter(|_| stop.is_some()) {
            call.abandon();
        }

        let (slice, before) = (meter.slice(), self.vm().fuel_used());
        let outer_preempts = self.vm().set_preempt_on_tick(meter.until.is_some());
        let outcome = self.with_loans(|vm| match stop {
            Some(Stop::Kill(kill)) => vm.kill_task(task, kill, grace),
            _ => vm.run_task(task, slice),
        });
        self.vm().set_preempt_on_tick(outer_preempts);
        let used = self.vm().fuel_used().wrapping_sub(before);
        if let Some(Stop::Kill(_)) = stop {
            let grace = &mut self.state().scheduler.borrow_mut().kill_grace;
            *grace = grace.saturating_sub(used);
        }
        meter.fuel = meter.fuel.map(|fuel| fuel.saturating_sub(used.saturating_add(SWITCH_FUEL)));
        meter.runs = meter.runs.wrapping_add(1).max(1);

        let halt = match outcome {
            TaskOutcome::Finished(count) => self.end_task(key, Ok(count), stepped),
            TaskOutcome::Failed(error) => self.end_task(key, Err(error), stepped),
            paused => {
                let was_preempted = matches!(paused, TaskOutcome::OutOfFuel);
                let mut scheduler = self.state().scheduler.borrow_mut();
                scheduler.pause(key, was_preempted);
                let waits = u32::from(scheduler.awaits_host(key));
                meter.host_waits = meter.host_waits.map(|left| left.saturating_sub(waits));
                None
            }
        };
        panics::resume();
        halt
    }

    fn end_task(
        &mut self,
        key: TaskKey,
        outcome: vm::Result<usize>,
        stepped: Option<TaskKey>,
    ) -> Option<Halt> {
        let base = self.vm().top() - outcome.as_ref().map_or(0, |&count| count);
        let outcome = outcome.map_err(|error| self.task_error(key, error, stepped));

        let (vm, state) = self.parts();
        let mut scheduler = state.scheduler.borrow_mut();
        let family = scheduler.get(key).map(|record| record.family);
        if let Some(family) = family.filter(|_| stepped == Some(key)) {
            scheduler.stop_stepping(family);
        }
        let (handle, delivery) = scheduler.remove(key);
        let hooks = scheduler.hooks;
        drop(scheduler);
        mutex::owner_died(vm, state, Owner::Task(key));
        state.rouse_other_drivers();

        if let Some(anchor) = handle {
            let handle = vm.anchored(anchor);
            if let Some(hooks) = hooks {
                (hooks.ended)(self, key, handle, outcome.as_ref().copied());
            }
            self.vm().release(anchor);
        }
        let results = outcome.map(|count| Slots::results(self.vm(), count));
        if stepped == Some(key) {
            return Some(Halt::Ended(results));
        }
        let halt = delivery.map(|deliver| deliver(self, results)).map(|()| Halt::Delivered);
        self.vm().truncate(base);
        halt
    }

    /// Describes the error that ended a task. A limit that stopped it stops its fellows too.
    fn task_error(&mut self, key: TaskKey, error: vm::Error, stepped: Option<TaskKey>) -> Error {
        let stop = self.state().scheduler.borrow().get(key).and_then(|record| record.stop);
        let mut error = self.describe(error);
        match (error.as_kill(), stop) {
            (Some(_), Some(Stop::Kill(_))) => {}
            (Some(kill), _) => {
                self.kill_all(kill, stepped.and_then(|key| self.family_of(key)));
                // In a step, it may have struck a family in the background.
                self.kill_all(kill, self.family_of(key));
            }
            (None, Some(Stop::Cancel)) => error.0.kind = ErrorKind::Cancelled,
            // It has only passed on the error of a task that was.
            (None, _) if error.kind() == ErrorKind::Cancelled => error.0.kind = ErrorKind::Runtime,
            (None, _) => {}
        }
        error
    }
}
