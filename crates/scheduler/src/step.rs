//! [`step`], the one function that runs tasks. Every driver is a loop round it.

use std::time::Duration;

use ciranda_vm::Vm;

use crate::family::{FamilyId, Turn};
use crate::{
    Outcome, Scheduler, Task, TaskKey, cancel, context, mutex, read_inbox, scheduler, scheduler_ref,
};

/// The fuel between two looks at the timers and the limits.
pub(crate) const TURN_FUEL: u64 = 10_000;
/// The most switches between two such looks.
const SWITCHES_PER_TURN: u8 = 64;
/// The fuel that an async driver uses in one poll: about half a millisecond.
const POLL_FUEL: u64 = 100_000;
/// The time that it takes in one poll, if host functions make that fuel last longer.
const POLL_TIME: Duration = Duration::from_millis(1);
/// How many host futures may be pending in one poll. Tokio refuses all work to a task that has done
/// 128 operations in one poll, so going on would poll thousands of futures in vain.
const POLL_HOST_WAITS: u32 = 64;

/// Which tasks a step runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scope {
    Background,
    /// The family of this founder, and the background.
    Stepped(TaskKey),
    /// One family, whatever else is ready.
    Family(FamilyId),
}

/// What a step is to run, and how much it may do.
#[derive(Clone, Copy)]
pub struct Plan {
    pub(crate) scope: Scope,
    pub(crate) fuel: Option<u64>,
    time: Option<Duration>,
    /// How many more runs may end in a wait for a host's future.
    pub(crate) host_waits: u32,
    pub(crate) preempts: bool,
    /// Whether the host is away until a driver returns, and so steps no task meanwhile.
    is_driven: bool,
}

impl Plan {
    /// A host's own step of the background, and of the `stepped` task's family.
    pub fn budget(fuel: Option<u64>, time: Option<Duration>, stepped: Option<TaskKey>) -> Self {
        let scope = stepped.map_or(Scope::Background, Scope::Stepped);
        Self { scope, fuel, time, host_waits: u32::MAX, preempts: true, is_driven: false }
    }

    /// What an async driver does before it gives its executor a turn.
    pub fn poll() -> Self {
        let budget = Self::budget(Some(POLL_FUEL), Some(POLL_TIME), None);
        Self { host_waits: POLL_HOST_WAITS, is_driven: true, ..budget }
    }

    /// Lets each task run until it waits, for at most about `time`. The step also halts whenever a
    /// task of the host's ends.
    pub fn blocking(time: Option<Duration>) -> Self {
        Self { preempts: false, is_driven: true, ..Self::budget(None, time, None) }
    }

    pub(crate) fn cleanup(family: FamilyId, fuel: u64) -> Self {
        Self { scope: Scope::Family(family), ..Self::budget(Some(fuel), None, None) }
    }
}

/// Why a step has returned.
pub enum Halt {
    /// No task is ready. The scheduler wants another step after this long.
    Idle(Option<Duration>),
    /// There may be more to do, but the budget is spent or the host has something to look at.
    Busy,
    /// The stepped task has ended.
    Ended(Outcome),
}

#[inline]
pub(crate) fn is_turn_spent(turn: &Turn, fuel_used: u64) -> bool {
    fuel_used.wrapping_sub(turn.start) >= TURN_FUEL
}

/// Whether the running task has had control for so long that a function which could wait should
/// let the timers and the other tasks have a turn, even if it need not.
#[inline]
pub fn is_turn_over(vm: &mut Vm, task: Task) -> bool {
    let fuel_used = vm.fuel_used();
    is_turn_spent(&scheduler(vm).family(task.family.get()).turn, fuel_used)
}

/// A step in progress.
pub(crate) struct Stepper {
    pub plan: Plan,
    /// The real time at which the budget is spent.
    pub until: Option<Duration>,
    pub runs: u64,
    /// The switches that are left until the next look at the timers and the limits.
    pub switches_left: u8,
    /// The count of fuel at the last such look.
    fuel_at_tick: u64,
}

/// Runs ready tasks until none is left, the budget is spent or the stepped task ends. It always
/// makes some progress. A safe point.
pub fn step(vm: &mut Vm, plan: Plan) -> Halt {
    if !vm.can_nest() {
        return Halt::Idle(None);
    }
    let mut stepper = Stepper::new(vm, plan);
    loop {
        if let Some(halt) = stepper.advance(vm) {
            return halt;
        }
    }
}

impl Stepper {
    pub fn new(vm: &Vm, plan: Plan) -> Self {
        let now = || scheduler_ref(vm).embedder.budget_time();
        let until = plan.time.map(|time| now().saturating_add(time));
        Self { plan, until, runs: 0, switches_left: 0, fuel_at_tick: 0 }
    }

    fn is_spent(&self, vm: &Vm) -> bool {
        self.runs > 0
            && (self.plan.fuel == Some(0)
                || self.plan.host_waits == 0
                || self
                    .until
                    .is_some_and(|until| scheduler_ref(vm).embedder.budget_time() >= until))
    }

    /// Runs one task, or finds that the step is over.
    #[inline]
    fn advance(&mut self, vm: &mut Vm) -> Option<Halt> {
        if let Scope::Family(id) = self.plan.scope {
            // A limit that has been reached is for a step that the host has asked for to act on.
            let is_stopped =
                vm.fuel_left() == Some(0) || scheduler(vm).embedder.due_kill().is_some();
            let may_run = !is_stopped && !self.is_spent(vm);
            let next = may_run.then(|| scheduler(vm).begin_turn(id)).flatten();
            return next.map_or(Some(Halt::Busy), |task| self.run(vm, task));
        }
        if scheduler(vm).inbox.has_messages() {
            read_inbox(vm);
        }
        let family = match self.plan.scope {
            Scope::Stepped(key) if scheduler(vm).find(key).is_none() => {
                return Some(Halt::Ended(Outcome::Cancelled));
            }
            Scope::Stepped(key) => Some(key.family),
            _ => None,
        };
        if self.switches_left == 0 || vm.fuel_used().wrapping_sub(self.fuel_at_tick) >= TURN_FUEL {
            self.tick(vm, family);
        }

        let is_spent = self.is_spent(vm);
        let scheduler = scheduler(vm);
        scheduler.is_driven = self.plan.is_driven;
        if is_spent {
            let has_work = scheduler.has_background_work()
                || family.is_some_and(|id| scheduler.family(id).has_ready());
            // Being idle may move a virtual clock, which only a step with budget left may do.
            if has_work || scheduler.has_timer() {
                return Some(Halt::Busy);
            }
        }
        let next = match family {
            Some(id) if self.is_turn_of(scheduler, id) => {
                scheduler.begin_turn(id).or_else(|| scheduler.begin_background_turn())
            }
            Some(id) => scheduler.begin_background_turn().or_else(|| scheduler.begin_turn(id)),
            None => scheduler.begin_background_turn(),
        };
        match next {
            Some(task) => self.run(vm, task),
            None => self.idle(vm, family),
        }
    }

    /// Whether the stepped family goes before the background. Whichever was preempted goes on.
    fn is_turn_of(&self, scheduler: &mut Scheduler, stepped: FamilyId) -> bool {
        let is_preempted = scheduler.family(stepped).turn.is_preempted && !scheduler.interleaves;
        is_preempted || self.runs.is_multiple_of(2) && !scheduler.is_background_preempted(stepped)
    }

    /// Looks at the limits and the timers.
    fn tick(&mut self, vm: &mut Vm, family: Option<FamilyId>) {
        (self.switches_left, self.fuel_at_tick) = (SWITCHES_PER_TURN, vm.fuel_used());
        if let Some(kill) = scheduler(vm).embedder.due_kill() {
            cancel::kill(vm, kill, family);
        }
        context::kill_overdue(vm);
        cancel::cut_off_overdue(vm);
        scheduler(vm).fire_timers();
    }

    #[inline(never)]
    fn idle(&mut self, vm: &mut Vm, family: Option<FamilyId>) -> Option<Halt> {
        mutex::release_abandoned_modules(vm);
        let mut delay = None;
        if !scheduler(vm).has_ready() {
            delay = scheduler(vm).advance_clock();
            delay = (scheduler(vm).hooks.idle)(vm, delay);
        }
        let scheduler = scheduler(vm);
        let stepped = family.and_then(|id| scheduler.families.get(id.0 as usize));
        let has_work = scheduler.has_background_work()
            || stepped.is_some_and(|family| family.has_ready() && !family.is_running);
        let delay = delay
            .into_iter()
            .chain(scheduler.next_cleanup_deadline())
            .chain(scheduler.next_family_deadline())
            .min();
        (!has_work).then_some(Halt::Idle(delay))
    }
}
