//! Stopping tasks from outside, and bounding the `__close` handlers that then run: their *cleanup*.
//!
//! 1. Stopping a task withdraws its wait at once. Its cleanup starts when it next runs.
//! 2. A cancelled task's cleanup has [`CLEANUP_FUEL`], and may wait for as long as it likes.
//! 3. A killed task's has the VM's grace fuel, and may wait for [`Scheduler::cleanup_timeout`].
//!    Whatever it spawns shares both, so nothing outlives a kill.
//! 4. A cleanup that passes its bound is *cut off*, and the host is told.

use std::collections::VecDeque;
use std::time::Duration;

use ciranda_vm::limits::KILL_GRACE_FUEL;
use ciranda_vm::{self as vm, Kill, Resume, Value, Vm};

use crate::family::FamilyId;
use crate::inbox::Message;
use crate::task::{CONTENTS, Flags, StopReason};
use crate::{Plan, Scheduler, State, Task, TaskKey, listing, scheduler, step, wait};

/// The error with which a cancelled task is closed.
pub const CANCELLED: &str = "task was cancelled";

/// The default of [`Scheduler::cleanup_timeout`].
pub(crate) const CLEANUP_TIMEOUT: Duration = Duration::from_secs(1);
/// The fuel for the cleanup of one cancelled task.
const CLEANUP_FUEL: u64 = 5_000_000;
/// The fuel for the cleanups of all the tasks that one limit or interrupt ends.
const ALL_KILLS_FUEL: u64 = 500_000;
/// The fuel that a family's cleanup gets at once when the host cancels it.
const IMMEDIATE_FUEL: u64 = 100_000;

#[derive(Default)]
pub(crate) struct Cleanups {
    /// Whether every task in the background has been killed, so that no kill has more to do there.
    pub is_background_killed: bool,
    /// Whether the VM is closing, so that all that runs is cleanup.
    pub is_closing: bool,
    /// What is left of [`ALL_KILLS_FUEL`].
    kill_fuel: u64,
    /// The killed tasks that wait, each with the real time at which it is cut off.
    deadlines: VecDeque<(Duration, TaskKey)>,
}

/// Asks a task to end. A lazy one does so at once.
///
/// Its cleanup starts before the other ready tasks run. That may cancel some of them, which could
/// otherwise still take a value that nobody would get.
pub fn cancel(vm: &mut Vm, task: Task) {
    if task.state() == State::Lazy {
        vm.free_task(task.root());
        vm.set_userdata_slot(task.0, CONTENTS, Value::NIL);
        task.state.set(State::Cancelled);
    } else if task.is_live() {
        stop(vm, task, StopReason::Cancel);
        if task.is_about_to_stop() {
            scheduler(vm).hurry(task);
        }
    }
}

pub(crate) fn stop(vm: &mut Vm, task: Task, reason: StopReason) {
    use StopReason::{Cancel, CutOff, Exit, Kill};
    if task.take(Flags::BORN_IN_CLEANUP) {
        task.stop.set(None);
        task.extras(|extras| extras.kill_error = None);
        scheduler(vm).set_cleanup_deadline(task);
    }
    if let (Some(CutOff), _) | (Some(_), Cancel) | (Some(Kill(_)), Kill(_) | Exit) =
        (task.stop.get(), reason)
    {
        return;
    }
    task.stop.set(Some(reason));
    task.set(Flags::NEWLY_STOPPED);
    // A running task may be in the midst of its wait's function.
    if task.state() == State::Running {
        return;
    }
    if wait::withdraw(vm, task, reason != CutOff) {
        scheduler(vm).wake(task);
    } else if let Kill(_) = reason {
        scheduler(vm).set_cleanup_deadline(task);
    }
}

/// Whether the running code is cleanup that a kill has caused.
pub fn is_kill_under_way(vm: &Vm) -> bool {
    vm.current_kill().is_some() || Task::current(vm).is_some_and(has_been_killed)
}

/// True too once its cleanup has been cancelled or cut off.
#[inline]
fn has_been_killed(task: Task) -> bool {
    task.stop.get().is_some() && task.extras(|extras| extras.cleanup_deadline.is_some())
}

/// Makes a new task part of the cleanup after a kill, if it has been spawned in one, and says so.
#[inline]
pub(crate) fn join_cleanup(vm: &mut Vm, task: Task, parent: Option<Task>) -> bool {
    match vm.current_kill() {
        Some(kill) if kill != Kill::Host => {
            let deadline = scheduler(vm).cleanup_deadline(parent.unwrap_or(task));
            task.extras(|extras| extras.cleanup_deadline = Some(deadline));
            task.stop.set(Some(StopReason::Kill(kill)));
            task.set(Flags::BORN_IN_CLEANUP);
        }
        _ if parent.is_some_and(has_been_killed) => stop(vm, task, StopReason::CutOff),
        _ => return false,
    }
    true
}

/// Stops tasks in the order of their making, so that a run repeats.
pub(crate) fn stop_all(vm: &mut Vm, mut tasks: Vec<Task>, reason: StopReason) {
    tasks.sort_by_key(|task| (task.number().is_some(), task.number));
    tasks.into_iter().for_each(|task| stop(vm, task, reason));
}

/// Cancels a live task and its family, which goes to the background. A safe point.
fn cancel_family(vm: &mut Vm, founder: Task) {
    let (key, scheduler) = (founder.key(), scheduler(vm));
    let family = scheduler.family(key.family);
    let (members, was_stepped) = (family.tasks().collect(), family.is_stepped);
    stop_all(vm, members, StopReason::Cancel);
    self::scheduler(vm).stop_stepping(key.family);
    if was_stepped || !self::scheduler(vm).is_background_preempted(key.family) {
        clean_up(vm, founder);
    }
}

/// Runs the family of a live task for a short while. The rest is left to the background. A safe point.
pub fn clean_up(vm: &mut Vm, task: Task) {
    step(vm, Plan::cleanup(task.family.get(), IMMEDIATE_FUEL));
}

/// Does what other threads and dropped handles have asked for. A safe point.
#[cold]
pub fn read_inbox(vm: &mut Vm) {
    for message in scheduler(vm).inbox.take_messages() {
        let scheduler = scheduler(vm);
        match message {
            Message::Wake(key) => match scheduler.find(key) {
                Some(task) if task.state() == State::Running => scheduler.wake(task),
                Some(task) if task.wait().tolerates_any_wake() => scheduler.wake(task),
                _ => {}
            },
            Message::CancelFamily(key) => {
                if let Some(founder) = scheduler.find(key) {
                    cancel_family(vm, founder);
                }
            }
            Message::Run(job) => job(vm),
        }
    }
}

/// Stops a family, or else the whole background, because a limit has been reached.
#[cold]
pub(crate) fn kill(vm: &mut Vm, kill: Kill, family: Option<FamilyId>) {
    let scheduler = scheduler(vm);
    let mut tasks: Vec<Task> = match family {
        Some(id) => scheduler.family(id).tasks().collect(),
        None if std::mem::replace(&mut scheduler.cleanups.is_background_killed, true) => return,
        None => {
            let families = scheduler.families.iter().filter(|(_, family)| !family.is_stepped);
            families.flat_map(|(_, family)| family.tasks()).collect()
        }
    };
    tasks.retain(|task| !matches!(task.stop.get(), Some(StopReason::Kill(_) | StopReason::CutOff)));
    if !tasks.is_empty() {
        stop_all(vm, tasks, StopReason::Kill(kill));
        begin_kill(vm, kill);
    }
}

/// Notes that a kill has struck tasks that none had struck before.
pub(crate) fn begin_kill(vm: &mut Vm, kill: Kill) {
    let is_outermost = !vm.is_running();
    let scheduler = scheduler(vm);
    scheduler.cleanups.kill_fuel = ALL_KILLS_FUEL;
    if is_outermost {
        scheduler.embedder.kill_delivered(kill);
    }
}

/// Ends the waits of a task's cleanup, and tells the host. Handlers that need no wait still run.
pub(crate) fn cut_off(vm: &mut Vm, task: Task) {
    if task.stop.get() != Some(StopReason::CutOff) {
        let seconds = scheduler(vm).cleanup_timeout.as_secs_f64();
        let entry = listing::entry(vm, task);
        report(vm, &format!("cleanup was cut off because it waited over {seconds} s: {entry}"));
        scheduler(vm).cleanups.kill_fuel = ALL_KILLS_FUEL;
        stop(vm, task, StopReason::CutOff);
    }
}

fn report(vm: &mut Vm, text: &str) {
    (scheduler(vm).hooks.report)(vm, text);
}

pub(crate) fn report_out_of_fuel(vm: &mut Vm, task: Task) {
    let name = listing::name(vm, task);
    report(vm, &format!("cleanup was cut off because it ran too long: {name}"));
}

/// Cuts off the killed tasks that have waited too long.
pub(crate) fn cut_off_overdue(vm: &mut Vm) {
    while scheduler(vm).next_cleanup_deadline() == Some(Duration::ZERO) {
        let scheduler = scheduler(vm);
        let overdue = scheduler.cleanups.deadlines.pop_front();
        if let Some(task) = overdue.and_then(|(_, key)| scheduler.find(key)) {
            cut_off(vm, task);
        }
    }
}

impl Scheduler {
    /// The time at which the cleanup of a killed task is cut off. The first call settles it.
    #[cold]
    fn cleanup_deadline(&self, task: Task) -> Duration {
        let from_now = self.embedder.real_time().saturating_add(self.cleanup_timeout);
        task.extras(|extras| *extras.cleanup_deadline.get_or_insert(from_now))
    }

    pub(crate) fn set_cleanup_deadline(&mut self, task: Task) {
        let (deadline, deadlines) = (self.cleanup_deadline(task), &mut self.cleanups.deadlines);
        deadlines.insert(deadlines.partition_point(|it| it.0 <= deadline), (deadline, task.key()));
    }

    /// The time until the cleanup of a killed task is cut off.
    pub(crate) fn next_cleanup_deadline(&mut self) -> Option<Duration> {
        while let Some(&(deadline, key)) = self.cleanups.deadlines.front() {
            if self.find(key).is_some() {
                return Some(deadline.saturating_sub(self.embedder.real_time()));
            }
            self.cleanups.deadlines.pop_front();
        }
        None
    }
}

/// One run of a task that is cleaning up.
#[derive(Clone, Copy)]
pub(crate) struct CleanupRun {
    pub resume: Resume,
    /// The fuel of a killed task.
    pub grace: Option<u64>,
    /// Whether it has `__close` handlers to run, or is inside one.
    pub has_handlers: bool,
}

impl CleanupRun {
    /// Prepares the run. `None` if the task must first wait for an operation to end.
    #[cold]
    pub fn begin(vm: &mut Vm, task: Task) -> Option<Self> {
        task.take(Flags::HURRIED);
        if task.extras(|extras| extras.cleanup_fuel) >= CLEANUP_FUEL {
            report_out_of_fuel(vm, task);
            scheduler(vm).cleanups.kill_fuel = ALL_KILLS_FUEL;
            stop(vm, task, StopReason::CutOff);
        }
        let (stop, is_new) = (task.stop.get(), task.has(Flags::NEWLY_STOPPED));
        if is_new && !wait::withdraw(vm, task, stop != Some(StopReason::CutOff)) {
            return None;
        }
        if task.take(Flags::NEWLY_STOPPED) {
            task.extras(|extras| extras.cleanup_fuel = 0);
        }
        let kill = match stop {
            Some(StopReason::Kill(kill)) => Some(kill),
            Some(StopReason::CutOff) => Some(Kill::Host),
            _ => None,
        };
        let resume = match (kill, stop) {
            (Some(kill), _) if is_new => Resume::Kill(kill),
            (Some(kill), _) => Resume::ContinueKilled(kill),
            _ if !is_new => Resume::Continue,
            (_, Some(StopReason::Exit)) => Resume::Exit,
            _ => Resume::Cancel(vm.error_value(vm::Error::plain(CANCELLED))),
        };
        let has_handlers = !is_new || task.leaf(vm).chain_has_pending_close();
        let (spent, fuel_used) = (task.extras(|extras| extras.cleanup_fuel), vm.fuel_used());
        let scheduler = scheduler(vm);
        if kill.is_none() && stop != Some(StopReason::Exit) {
            let end = fuel_used.wrapping_add(CLEANUP_FUEL - spent);
            scheduler.family(task.family.get()).turn.cleanup_end = Some(end);
        }
        let own = KILL_GRACE_FUEL.cast_unsigned().saturating_sub(spent);
        Some(Self {
            resume,
            grace: kill.map(|_| own.min(scheduler.cleanups.kill_fuel)),
            has_handlers,
        })
    }

    /// Accounts for the `used` fuel of the run.
    pub fn end(self, vm: &mut Vm, task: Task, used: u64) {
        if task.stop.get() != Some(StopReason::Exit) {
            task.extras(|extras| extras.cleanup_fuel += used);
        }
        if self.grace.is_some() {
            let common = &mut scheduler(vm).cleanups.kill_fuel;
            *common = common.saturating_sub(used);
        }
    }
}

/// Looks at the running task after each slice of its fuel, even where it cannot be suspended.
pub(crate) fn supervise(vm: &mut Vm) -> Option<Kill> {
    let (task, fuel_used) = (Task::current(vm)?, vm.fuel_used());
    let (id, scheduler) = (task.family.get(), scheduler(vm));
    let is_cancelled = task.has(Flags::NEWLY_STOPPED)
        || scheduler.inbox.cancels_in(id).into_iter().any(|key| scheduler.find(key).is_some());
    let cleanup_end = &mut scheduler.family(id).turn.cleanup_end;
    if is_cancelled {
        // The step stops it, unless it is in a finaliser or a host's call that never returns.
        cleanup_end.get_or_insert(fuel_used.wrapping_add(CLEANUP_FUEL));
    }
    if cleanup_end.take_if(|end| fuel_used.wrapping_sub(*end).cast_signed() >= 0).is_some() {
        task.stop.set(Some(StopReason::CutOff));
        report_out_of_fuel(vm, task);
        return Some(Kill::Host);
    }
    if cleanup_end.is_some() {
        vm.note_supervised_fuel();
    }
    if is_cancelled {
        vm.preempt_task();
    }
    None
}
