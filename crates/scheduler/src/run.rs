//! One run of one task, and what the scheduler does with the way that it ends.

use std::rc::Rc;

use ciranda_vm::{self as vm, ErrorKind, Kill, Resume, TaskOutcome, Vm};

use crate::cancel::{self, CleanupRun};
use crate::family::Turn;
use crate::step::{Scope, Stepper, TURN_FUEL};
use crate::task::{Flags, StopReason};
use crate::wait::{self, Source, Wait};
use crate::{Halt, Outcome, State, Task, TaskError, is_turn_over, lifecycle, scheduler, shutdown};

impl Stepper {
    /// Gives a turn to a task that the scheduler has marked as running. A safe point.
    #[inline]
    pub fn run(&mut self, vm: &mut Vm, task: Task) -> Option<Halt> {
        let (id, fuel_used) = (task.family.get(), vm.fuel_used());
        let is_cleanup = task.stop.get().is_some() || scheduler(vm).cleanups.is_closing;
        let turn = &mut scheduler(vm).family(id).turn;
        let start = if turn.is_preempted { turn.start } else { fuel_used };
        let switches_left = if is_cleanup { 0 } else { self.switches_left };
        *turn = Turn { start, switches_left, ..Turn::default() };
        self.runs += 1;

        let halt = match is_cleanup.then(|| CleanupRun::begin(vm, task)) {
            Some(None) => {
                task.state.set(State::Waiting);
                None
            }
            cleanup => self.resume(vm, task, cleanup.flatten()),
        };

        let scheduler = scheduler(vm);
        let switches = switches_left - scheduler.family(id).turn.switches_left;
        self.switches_left = self.switches_left.saturating_sub(switches + 1);
        scheduler.end_turn(id);
        let has_panicked = scheduler.embedder.has_panicked();
        if scheduler.exit.is_some() {
            shutdown::finish_exit(vm);
        }
        halt.or(has_panicked.then_some(Halt::Busy))
    }

    #[inline]
    fn resume(&mut self, vm: &mut Vm, task: Task, cleanup: Option<CleanupRun>) -> Option<Halt> {
        let (resume, grace) =
            cleanup.map_or((Resume::Continue, None), |run| (run.resume, run.grace));
        let slice = self.plan.fuel.map_or(TURN_FUEL, |fuel| fuel.clamp(1, TURN_FUEL));
        let saved = task.take(Flags::SAVED).then(|| task.extras(|extras| extras.saved.take()));
        let mut running = vm::Task::new(task.0, task.root(), saved.flatten());

        let context = scheduler(vm).family(task.family.get()).context.clone();
        let has_context = context.is_some() || vm.call_context().is_some();
        let outer_context = has_context.then(|| vm.swap_call_context(context));
        let before = vm.fuel_used();
        let outer = vm.set_preempt_on_tick(self.until.is_some() && self.plan.preempts);
        let outcome = vm.run_task(
            &mut running,
            resume,
            grace.or(self.plan.preempts.then_some(slice)),
            lifecycle::end_and_switch,
        );
        vm.set_preempt_on_tick(outer);
        if let Some(context) = outer_context {
            vm.swap_call_context(context);
        }

        // The task that was resumed may have switched to another of its family.
        let (task, used) = (Task(running.record), vm.fuel_used().wrapping_sub(before).max(1));
        self.plan.fuel = self.plan.fuel.map(|fuel| fuel.saturating_sub(used));
        cleanup.inspect(|run| run.end(vm, task, used));
        let kill = match &outcome {
            TaskOutcome::Failed(error) => match *error.kind() {
                ErrorKind::Killed(kill) => Some(kill),
                _ => None,
            },
            _ => running.saved.as_ref().and_then(|saved| saved.kill),
        };
        let kill = kill.filter(|&kill| kill != Kill::Host);
        if let (Some(kill), None) = (kill, grace) {
            self.spread_kill(vm, task, kill);
        }
        if let Some(saved) = running.saved {
            task.set(Flags::SAVED);
            task.extras(|extras| extras.saved = Some(saved));
        }

        match outcome {
            TaskOutcome::Finished(count) => self.end(vm, task, Outcome::Returned(count)),
            TaskOutcome::Failed(error) => {
                let outcome = lifecycle::outcome_of(vm, task, error);
                let has_handlers = cleanup.is_none_or(|run| run.has_handlers);
                if kill.is_some() && running.is_grace_spent && has_handlers {
                    cancel::report_out_of_fuel(vm, task);
                }
                let halt = self.end(vm, task, outcome);
                scheduler(vm).embedder.clone().release_handles(vm);
                halt
            }
            TaskOutcome::OutOfFuel => {
                let family = scheduler(vm).family(task.family.get());
                family.turn.is_preempted = true;
                family.push_front(task);
                None
            }
            TaskOutcome::Pending => {
                self.pause(vm, task);
                self.report_kill_early(vm, task, kill?)
            }
        }
    }

    /// Puts aside a task that has begun a wait.
    #[inline]
    fn pause(&mut self, vm: &mut Vm, task: Task) {
        if let Wait::External(Source::Host) = task.wait() {
            self.plan.host_waits = self.plan.host_waits.saturating_sub(1);
        }
        let is_ready = wait::is_ready_again(task) || task.has(Flags::NEWLY_STOPPED);
        if is_ready && is_turn_over(vm, task) {
            // Those whose time came during its long turn go first.
            scheduler(vm).fire_timers();
        }
        task.state.set(State::Waiting);
        if is_ready {
            scheduler(vm).enqueue(task);
        }
    }

    /// A limit that has stopped one task stops the rest of what the step runs, or just its family if
    /// the limit is that family's own.
    #[cold]
    fn spread_kill(&self, vm: &mut Vm, task: Task, kill: Kill) {
        task.stop.set(Some(StopReason::Kill(kill)));
        task.take(Flags::NEWLY_STOPPED);
        task.extras(|extras| extras.cleanup_fuel = 0);
        cancel::begin_kill(vm, kill);
        let stepped =
            if let Scope::Stepped(key) = self.plan.scope { Some(key.family) } else { None };
        if !scheduler(vm).is_own_kill(task.family.get(), kill) {
            cancel::kill(vm, kill, stepped);
        }
        // In a host's step, it may have struck a family in the background.
        cancel::kill(vm, kill, Some(task.family.get()));
    }

    /// The host hears of a kill at once, even if the task's cleanup goes on in the background.
    #[cold]
    fn report_kill_early(&self, vm: &mut Vm, task: Task, kill: Kill) -> Option<Halt> {
        let embedder = scheduler(vm).embedder.clone();
        let (error, callback) = task.extras(|extras| {
            let tracebacks = extras.saved.as_ref().map_or(&[][..], vm::SavedTask::tracebacks);
            let error =
                extras.kill_error.is_none().then(|| embedder.describe_kill(kill, tracebacks))?;
            Some((extras.kill_error.insert(error).clone(), extras.on_end.take()))
        })?;
        scheduler(vm).set_cleanup_deadline(task);
        note_kill(vm, task, &error);
        if let Some(callback) = callback {
            callback(vm, Outcome::Killed(error));
            return self.halt_for_host();
        }
        (self.plan.scope == Scope::Stepped(task.key())).then(|| {
            scheduler(vm).stop_stepping(task.family.get());
            Halt::Ended(Outcome::Killed(error))
        })
    }

    #[inline]
    fn end(&self, vm: &mut Vm, task: Task, outcome: Outcome) -> Option<Halt> {
        let (key, is_hosts) = (task.key(), task.number().is_none());
        if let Outcome::Killed(error) = &outcome {
            note_kill(vm, task, error);
        }
        match lifecycle::end(vm, task, outcome) {
            Some(outcome) if self.plan.scope == Scope::Stepped(key) => {
                scheduler(vm).stop_stepping(key.family);
                return Some(Halt::Ended(outcome));
            }
            Some(Outcome::Returned(count)) => vm.truncate(vm.top() - count),
            _ => {}
        }
        self.halt_for_host().filter(|_| is_hosts)
    }

    /// A driver that blocks has no budget to end its step when its caller's result has come.
    fn halt_for_host(&self) -> Option<Halt> {
        (!self.plan.preempts).then_some(Halt::Busy)
    }
}

/// Keeps a kill for the host's driver, unless it concerns only the family of `task`.
#[cold]
fn note_kill(vm: &mut Vm, task: Task, error: &Rc<dyn TaskError>) {
    let scheduler = scheduler(vm);
    let id = task.family.get();
    if !matches!(task.stop.get(), Some(StopReason::Kill(kill)) if scheduler.is_own_kill(id, kill)) {
        scheduler.last_kill = Some(error.clone());
    }
}
