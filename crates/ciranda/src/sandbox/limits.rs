//! Limits on memory, fuel and time, the interrupt, and the collector's controls.
//!
//! The VM asks the watchdog after each slice of fuel. A limit stays in force after it has stopped
//! a script, so a host function that swallows the error cannot let the script go on.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use ciranda_scheduler::{Inbox, mutex};
use ciranda_vm::{Kill, Vm};

use crate::state::State;
use crate::{Cx, Result, panics};

/// The limits of one entry.
#[derive(Default)]
pub(crate) struct Limits {
    /// On the real clock.
    pub deadline: Option<Duration>,
    pub interrupt: Option<Interrupt>,
    /// In a shared universe, the interrupt that was taken before sharing.
    common_interrupt: Option<Interrupt>,
    /// How many requests of that one this entry has answered, or has come too late for.
    answered: u32,
}

impl Limits {
    fn interrupts(&self) -> impl Iterator<Item = &Interrupt> {
        self.interrupt.iter().chain(&self.common_interrupt)
    }

    pub(crate) fn set_common_interrupt(&mut self, interrupt: Option<Interrupt>) {
        self.common_interrupt = interrupt;
        self.answered = self.common_requests();
    }

    fn common_requests(&self) -> u32 {
        self.common_interrupt.as_ref().map_or(0, |common| common.0.taken.load(Ordering::SeqCst))
    }

    fn is_interrupted(&self) -> bool {
        self.interrupts().any(|interrupt| interrupt.0.triggered.load(Ordering::SeqCst))
            || self.answered != self.common_requests()
    }

    /// Clears the requests that have stopped this entry. The other entries still owe their answer.
    fn answer_interrupts(&mut self) {
        for Interrupt(signal) in self.interrupts() {
            let was_triggered = signal.triggered.swap(false, Ordering::SeqCst);
            signal.taken.fetch_add(was_triggered.into(), Ordering::SeqCst);
        }
        self.answered = self.common_requests();
    }
}

/// Stops a running script from another thread. Made by [`Cx::interrupt_handle`].
///
/// ```
/// # use ciranda::{ErrorKind, Lua};
/// let mut lua = Lua::new()?;
/// let interrupt = lua.interrupt_handle();
/// std::thread::spawn(move || interrupt.trigger());
/// let error = lua.eval::<()>("while true do end").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Interrupted);
/// assert_eq!(lua.eval::<i64>("1 + 1")?, 2);
/// # Ok::<(), ciranda::Error>(())
/// ```
#[derive(Clone)]
pub struct Interrupt(Arc<Signal>);

struct Signal {
    triggered: AtomicBool,
    /// How many requests have stopped something.
    taken: AtomicU32,
    inbox: Arc<Inbox>,
}

impl Interrupt {
    /// Stops the call or the step in progress, or every task of a running driver, with
    /// [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted).
    ///
    /// The request stands until it has stopped something, or is cleared.
    pub fn trigger(&self) {
        self.0.triggered.store(true, Ordering::SeqCst);
        self.0.inbox.wake_drivers();
    }

    /// As [`Interrupt::trigger`], but it only sets a flag, so a signal handler may call it. A driver
    /// that sleeps does not notice until [`Interrupt::wake_drivers`].
    pub fn trigger_from_signal(&self) {
        self.0.triggered.store(true, Ordering::SeqCst);
    }

    /// Has the drivers that sleep look whether there is a request.
    pub fn wake_drivers(&self) {
        self.0.inbox.wake_drivers();
    }

    /// Whether there is a request that has not stopped anything yet.
    pub fn is_triggered(&self) -> bool {
        self.0.triggered.load(Ordering::SeqCst)
    }

    /// Withdraws a request that has not stopped anything yet.
    pub fn clear(&self) {
        self.0.triggered.store(false, Ordering::SeqCst);
    }
}

impl std::fmt::Debug for Interrupt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Interrupt").field("triggered", &self.0.triggered).finish()
    }
}

impl State {
    /// Why the running entry must stop, if it must.
    pub(crate) fn due_kill(&self) -> Option<Kill> {
        let entry = self.entry.borrow();
        let deadline = entry.limits.deadline;
        if entry.limits.is_interrupted() {
            return Some(Kill::Interrupt);
        }
        drop(entry);
        self.kill_after(deadline)
    }

    fn kill_after(&self, deadline: Option<Duration>) -> Option<Kill> {
        deadline.filter(|&deadline| self.time.real() >= deadline).map(|_| Kill::Deadline)
    }

    pub(crate) fn time_left(&self) -> Option<Duration> {
        let deadline = self.entry.borrow().limits.deadline;
        deadline.map(|deadline| deadline.saturating_sub(self.time.real()))
    }

    /// Withdraws the interrupt once its kill has reached the host.
    pub(crate) fn end_kill(&self, kill: Kill) {
        if kill == Kill::Interrupt {
            self.entry.borrow_mut().limits.answer_interrupts();
        }
    }

    /// Fails if a limit has been reached, even when no script is running.
    pub(crate) fn check_limits(&self, vm: &mut Vm) -> ciranda_vm::Result<()> {
        vm.check_kill()?;
        let context = vm.call_context();
        let kill = match vm.fuel_left() == Some(0) || context.is_some_and(|it| it.is_out_of_fuel())
        {
            true => Some(Kill::Fuel),
            false => self.due_kill().or_else(|| self.kill_after(context?.deadline())),
        };
        kill.map_or(Ok(()), |kill| Err(ciranda_vm::Error::kill(kill)))
    }
}

pub(crate) fn watchdog(state: Rc<State>) -> Box<dyn FnMut(Option<Duration>) -> Option<Kill>> {
    Box::new(move |call_deadline| match panics::is_pending() {
        true => Some(Kill::Host),
        false => state.due_kill().or_else(|| state.kill_after(call_deadline)),
    })
}

impl Cx {
    fn note_limit<T>(&self, limit: &Option<T>) {
        self.state().sandboxed.update(|sandboxed| sandboxed || limit.is_some());
    }

    /// From now on, slow host calls and the start of each call look at the deadline and interrupt.
    pub(crate) fn watch_time(&mut self) {
        self.vm().watch_time();
        self.state().watches_time.set(true);
        self.state().has_entry_checks.set(true);
    }

    /// Limits the bytes that scripts can use: objects, stacks, compilation, and the external
    /// bytes of userdata.
    ///
    /// Going over it is an [`ErrorKind::Memory`](crate::ErrorKind::Memory) error, raised only when
    /// a full collection does not help. The state stays usable.
    pub fn set_memory_limit(&mut self, bytes: Option<usize>) {
        self.note_limit(&bytes);
        self.vm().set_memory_limit(bytes);
    }

    /// The limit on memory, if there is one.
    pub fn memory_limit(&self) -> Option<usize> {
        self.vm_ref().memory_limit()
    }

    /// The bytes in use, garbage included.
    pub fn memory_used(&self) -> usize {
        self.vm_ref().memory_used()
    }

    /// Limits the work that all scripts may do from now on.
    ///
    /// A unit is about one call or one turn of a loop; the exact costs may change between
    /// versions. Once it is used up, scripts fail with [`ErrorKind::Fuel`](crate::ErrorKind::Fuel)
    /// until the host sets the limit again. To pause a script instead, use [`Task::step`](crate::Task::step).
    pub fn set_fuel_limit(&mut self, fuel: Option<u64>) {
        self.note_limit(&fuel);
        self.vm().set_fuel_limit(fuel);
    }

    /// What is left of the fuel limit, if there is one.
    pub fn fuel_left(&self) -> Option<u64> {
        self.vm_ref().fuel_left()
    }

    /// The fuel that scripts have used so far, with or without a limit. The count wraps round.
    pub fn fuel_used(&self) -> u64 {
        self.vm_ref().fuel_used()
    }

    /// Charges a host function's work to the script, and fails if a limit now stops it.
    pub fn use_fuel(&mut self, fuel: u32) -> Result<()> {
        let vm = self.vm();
        vm.charge(fuel as usize);
        let allowed = if vm.out_of_fuel() { vm.check_kill() } else { Ok(()) };
        self.check(allowed)
    }

    /// Sets a deadline this far from now.
    ///
    /// Once it has passed, scripts fail with [`ErrorKind::Deadline`](crate::ErrorKind::Deadline)
    /// until the host sets it again. It cannot stop a host function that is running, but stops the
    /// script when that returns.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.note_limit(&timeout);
        if timeout.is_some() {
            self.watch_time();
        }
        let state = self.state();
        let deadline = timeout.map(|timeout| state.time.real().saturating_add(timeout));
        state.entry.borrow_mut().limits.deadline = deadline;
    }

    /// The time until the deadline, if there is one.
    pub fn time_left(&self) -> Option<Duration> {
        self.state().time_left()
    }

    /// A handle with which any thread can stop what this `Cx` runs.
    pub fn interrupt_handle(&mut self) -> Interrupt {
        self.watch_time();
        let state = self.state();
        state.sandboxed.set(true);
        let new = || {
            Interrupt(Arc::new(Signal {
                triggered: false.into(),
                taken: 0.into(),
                inbox: state.inbox.clone(),
            }))
        };
        state.entry.borrow_mut().limits.interrupt.get_or_insert_with(new).clone()
    }

    /// Tidies up after a kill of an outermost call that is not a task.
    pub(crate) fn end_killed_call(&mut self, kill: Kill) {
        let (vm, state) = self.parts();
        state.end_kill(kill);
        mutex::entry_ended(vm, state.entry_id.get().0);
    }
}
