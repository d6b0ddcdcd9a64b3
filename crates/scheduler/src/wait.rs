//! What a task waits for, and how a native function begins and ends a wait.
//!
//! 1. A [`Wait`] stays in the task's record until the function that began it goes on, or the task
//!    is stopped. The function's frame keeps alive whatever the wait names.
//! 2. A wait for a timer or a task ends exactly once. Any other may be woken in vain, so its
//!    function checks its condition again.

use std::any::Any;
use std::task::Waker;

use ciranda_vm::{Call, Decision, Error, Result, Then, Userdata, Vm};

use crate::family::Family;
use crate::step::is_turn_spent;
use crate::task::{Flags, NOBODY, Watcher};
use crate::{Scheduler, State, Task, Ticket, TimerId, mutex, scheduler, scheduler_ref};

/// The step at which a native function is entered after it has waited.
pub const WOKEN: u8 = 1;

/// The complaint of a function that would have to wait where no task can.
pub const CANNOT_WAIT: &str =
    "attempt to wait outside a task, or in a finaliser, a hook or a call from Rust or C";

/// What a wait costs, so that tasks which do nothing else still use up a budget.
const WAIT_FUEL: usize = 8;

/// One end of a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Where values go in.
    Send,
    /// Where they come out.
    Receive,
}

/// What a task waits for.
#[derive(Clone, Copy, Default)]
pub enum Wait {
    /// Nothing: the task is ready again at once.
    #[default]
    None,
    /// A time.
    Timer(TimerId),
    /// The end of another task, of which it is the awaiter, or else a watcher with this ticket.
    Task(Task, Option<Ticket>),
    /// A turn at one side of a channel, in whose queue it has this ticket.
    Channel(Userdata, Side, Ticket),
    /// A turn at any of several channels.
    Select {
        /// The channels and their tickets.
        cases: Userdata,
        /// The timeout, until it fires.
        timer: Option<TimerId>,
    },
    /// A mutex, for which this guard is queued.
    Mutex(Userdata),
    /// An [`External`] operation.
    External(Source),
}

impl Wait {
    /// The timer that would end the wait, unless that has fired.
    #[inline]
    pub fn timer(self) -> Option<TimerId> {
        match self {
            Self::Timer(timer) => Some(timer),
            Self::Select { timer, .. } => timer,
            _ => None,
        }
    }

    /// Whether only the timer or the task that it names may end it.
    #[inline(always)]
    pub(crate) fn ends_only_once(self) -> bool {
        matches!(self, Self::Timer(_) | Self::Task(..))
    }

    /// Whether its function checks its condition when it is woken.
    #[inline]
    pub(crate) fn tolerates_any_wake(self) -> bool {
        !matches!(self, Self::None) && !self.ends_only_once()
    }
}

/// What ends an [`External`] wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The future of an async host function.
    Host,
    /// The operating system.
    Io,
    /// Jobs in other VMs.
    Worker,
}

/// An operation outside the VM, which wakes its task through [`waker`]. Dropping it withdraws it.
pub trait External: Any {
    /// Completes "task 7 waits ...".
    fn description(&self) -> &'static str;

    /// Hears that its task is being stopped, and returns whether the operation can have no more
    /// effects. If not, the task waits on, and this is asked again at each wake.
    fn cancel(&self) -> bool {
        true
    }
}

/// How many waits something outside the VM may end.
#[derive(Default)]
pub struct PendingWaits {
    external: [usize; 3],
    /// The tickets that this VM's tasks hold in channels that other VMs have too.
    pub shared_channels: usize,
}

impl PendingWaits {
    /// How many tasks wait for `source`.
    pub fn of(&self, source: Source) -> usize {
        self.external[source as usize]
    }

    /// That count, for a wait for `source` that is not an [`External`] operation.
    pub fn of_mut(&mut self, source: Source) -> &mut usize {
        &mut self.external[source as usize]
    }

    /// Whether any task waits for something that no jump of a virtual clock would bring closer.
    pub fn takes_real_time(&self) -> bool {
        self.external != [0; 3]
    }

    /// Whether another VM may wake a task.
    pub fn involves_other_vms(&self) -> bool {
        self.of(Source::Worker) > 0 || self.shared_channels > 0
    }
}

/// The running task, or an error if it cannot wait here.
#[inline(always)]
pub fn current(vm: &Vm) -> Result<Task> {
    Task::current(vm).filter(|_| vm.can_suspend()).ok_or_else(|| Error::message(CANNOT_WAIT))
}

/// Wakes `task` from any thread, if it then waits for a channel or an [`External`] operation.
pub fn waker(vm: &Vm, task: Task) -> Waker {
    let new = || scheduler_ref(vm).inbox.waker(task.key());
    task.extras(|extras| extras.waker.get_or_insert_with(new).clone())
}

/// Suspends the [`current`] task. The native function goes on at `then` once `wait` has ended.
///
/// If the step would only run the family's next task now, this switches straight to that.
#[inline(always)]
pub fn suspend(call: &mut Call, task: Task, wait: Wait, then: Then) -> Result<Decision> {
    task.wait.set(wait);
    call.charge(WAIT_FUEL);
    let suspended = call.suspend_task(then);
    if !call.can_switch_task() {
        return Ok(suspended);
    }
    let (fuel_used, itself) = (call.fuel_used(), matches!(wait, Wait::None).then_some(task));
    let Some(family) = scheduler(call).begin_switch(task, itself, fuel_used) else {
        return Ok(suspended);
    };
    if is_ready_again(task) {
        family.push_back(task);
    } else {
        task.state.set(State::Waiting);
    }
    let next = family.pop_front().expect("a switch has a task to go to");
    Ok(call.switch_task(next.0, next.root()))
}

/// Suspends the [`current`] task until `other`, which is live, has ended. The native function is
/// then entered at [`WOKEN`].
#[inline]
pub fn for_task(call: &mut Call, task: Task, other: Task) -> Result<Decision> {
    let is_first = other.awaiter.get() == NOBODY && !other.has_extras();
    let ticket = if is_first && other.family == task.family {
        other.awaiter.set(task.index.get());
        None
    } else {
        Some(other.extras(|extras| extras.watchers.join(Watcher::Task(task))))
    };
    suspend(call, task, Wait::Task(other, ticket), Then::step(WOKEN))
}

/// Suspends the [`current`] task until its [`waker`] is woken. The native function is then entered
/// at [`WOKEN`], and must [`take_external`].
pub fn for_external(
    call: &mut Call,
    task: Task,
    source: Source,
    operation: Box<dyn External>,
) -> Result<Decision> {
    begin_external(call, task, source, operation);
    call.charge(WAIT_FUEL);
    Ok(call.suspend_task(Then::step(WOKEN)))
}

/// Gives a live task with no wait an operation to wait for.
pub fn begin_external(vm: &mut Vm, task: Task, source: Source, operation: Box<dyn External>) {
    scheduler(vm).pending.external[source as usize] += 1;
    task.wait.set(Wait::External(source));
    task.extras(|extras| extras.external = Some(operation));
}

/// Ends the task's [`External`] wait, if it has one, and returns the operation if it is a `T`.
pub fn take_external<T: External>(vm: &mut Vm, task: Task) -> Option<Box<T>> {
    (remove_external(vm, task)? as Box<dyn Any>).downcast().ok()
}

/// Whether the task waits for an [`External`] operation that is a `T`.
pub fn is_external<T: External>(task: Task) -> bool {
    let is_that = |operation: &dyn External| (operation as &dyn Any).is::<T>();
    matches!(task.wait(), Wait::External(_))
        && task.extras(|extras| extras.external.as_deref().is_some_and(is_that))
}

fn remove_external(vm: &mut Vm, task: Task) -> Option<Box<dyn External>> {
    let Wait::External(source) = task.wait() else { return None };
    task.wait.take();
    scheduler(vm).pending.external[source as usize] -= 1;
    task.extras(|extras| extras.external.take())
}

/// Takes the wait out of the task's record, and cancels its timer. Its tickets are the caller's.
#[inline(always)]
pub fn take(vm: &mut Vm, task: Task) -> Wait {
    let wait = task.wait.take();
    if wait.timer().is_some() {
        scheduler(vm).timer_cancelled();
    }
    wait
}

/// Takes a task that is being stopped out of whatever it waits in. False if it must first wait for
/// an operation to end, which `is_patient` allows.
pub(crate) fn withdraw(vm: &mut Vm, task: Task, is_patient: bool) -> bool {
    if let Wait::External(source) = task.wait() {
        let Some(operation) = remove_external(vm, task) else { return true };
        let is_over = operation.cancel() || !is_patient;
        if !is_over {
            begin_external(vm, task, source, operation);
        }
        return is_over;
    }
    match take(vm, task) {
        Wait::None | Wait::Timer(_) | Wait::External(_) => {}
        Wait::Task(other, None) => other.awaiter.set(NOBODY),
        Wait::Task(other, Some(ticket)) => other.extras(|extras| extras.watchers.leave(ticket)),
        Wait::Mutex(guard) => mutex::release(vm, guard),
        wait => (scheduler(vm).hooks.leave_channels)(vm, wait),
    }
    true
}

/// Whether a task that has just been suspended is ready again at once.
#[inline(always)]
pub(crate) fn is_ready_again(task: Task) -> bool {
    let (wait, was_woken) = (task.wait(), task.take(Flags::WOKEN));
    matches!(wait, Wait::None) || was_woken && wait.tolerates_any_wake()
}

impl Scheduler {
    /// Counts a switch from `task` straight to the first that is ready in its family, or else to
    /// `fallback`. `None`, with nothing changed, if the step has anything else to do in between.
    #[inline(always)]
    pub(crate) fn begin_switch(
        &mut self,
        task: Task,
        fallback: Option<Task>,
        fuel_used: u64,
    ) -> Option<&mut Family> {
        if self.has_background_work() || task.stop.get().is_some() {
            return None;
        }
        let family = self.family(task.family.get());
        let next = family.first_ready().or(fallback)?;
        let is_turn_over = family.turn.switches_left == 0 || is_turn_spent(&family.turn, fuel_used);
        if is_turn_over || next.stop.get().is_some() || next.has(Flags::SAVED) {
            return None;
        }
        family.turn.switches_left -= 1;
        Some(family)
    }
}
