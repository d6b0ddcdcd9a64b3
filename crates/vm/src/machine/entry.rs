//! Entries: what the machine knows of whoever has called into it, and how they take turns.

use std::sync::Arc;

use super::{CallContext, host_thread};
use crate::tier::Running;
use crate::{Anchor, Kill, Result, Thread, Traceback, Userdata, Vm};

/// The lock of a universe that several OS threads share.
pub trait UniverseLock {
    /// Gives the lock up. Other OS threads may use the VM until [`UniverseLock::acquire`] returns.
    fn release(&self);
    /// Takes it back.
    fn acquire(&self);
    /// Whether the running script should let the waiters have a turn. Asked after each slice.
    fn hand_off_due(&self) -> bool;
    /// Gives the lock to a waiter, and takes it back.
    fn hand_off(&self);
    /// A Lua thread has been made.
    fn thread_made(&self) {}
    /// A Lua thread has been collected.
    fn thread_freed(&self) {}
}

/// The state of one call from a host, or one run of a task.
// The order keeps `nesting` from `levels`. Side by side, the optimiser counts both with one wide
// load, which has to wait for the narrow store before it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct EntryState {
    /// The root of its own chain.
    pub(crate) root: Thread,
    pub(super) task: Option<Userdata>,
    /// How many drivers on the native stack are its own. Only with exactly one can it suspend or transfer.
    pub(super) levels: u16,
    /// How many of those are calls from C with a continuation, which a wait can pass.
    pub(super) continuable_levels: u16,
    /// How many drivers are on this OS thread's native stack.
    pub(super) nesting: u16,
    /// The kill has passed through Rust code, and must be raised again.
    pub(super) must_abort: bool,
    pub(super) kill: Option<Kill>,
    /// Fuel until it is preempted.
    pub(super) budget: Option<i64>,
    /// Fuel that is left for `__close` methods after the kill.
    pub(super) grace: i64,
    pub(crate) running: Running,
}

impl EntryState {
    #[inline]
    pub(crate) fn idle(root: Thread) -> EntryState {
        EntryState {
            root,
            task: None,
            nesting: 0,
            levels: 0,
            continuable_levels: 0,
            budget: None,
            kill: None,
            grace: 0,
            must_abort: false,
            running: Running::NOTHING,
        }
    }
}

/// An entry that is not the current one, with a Lua thread and stack of its own.
pub struct Entry {
    state: EntryState,
    thread: Thread,
    /// They keep the state's root and the thread alive.
    anchors: [Anchor; 2],
}

impl Entry {
    pub(super) fn nesting(&self) -> u16 {
        self.state.nesting
    }

    pub(super) fn thread(&self) -> Thread {
        self.thread
    }
}

/// Takes the lock and the entry back, also when the work in between panics.
struct RelockGuard<'a, F: Fn(&dyn UniverseLock)> {
    vm: &'a mut Vm,
    lock: Arc<dyn UniverseLock>,
    entry: Option<Entry>,
    /// The fuel limit and the fuel used, which each OS thread has for itself.
    fuel: (Option<i64>, i64),
    context: Option<Arc<CallContext>>,
    /// Those of an error that is on its way to this OS thread's host, and whether it is escaping.
    tracebacks: (Vec<Traceback>, bool),
    come_back: F,
}

impl<F: Fn(&dyn UniverseLock)> Drop for RelockGuard<'_, F> {
    fn drop(&mut self) {
        (self.come_back)(&*self.lock);
        if let Some(entry) = self.entry.take() {
            self.vm.unpark(entry);
        }
        (self.vm.meter.limit, self.vm.meter.used) = self.fuel;
        self.vm.meter.context = self.context.take();
        (self.vm.tracebacks, self.vm.is_error_escaping) = std::mem::take(&mut self.tracebacks);
    }
}

impl Vm {
    /// An entry for another OS thread.
    pub fn new_entry(&mut self) -> Result<Entry> {
        let thread = host_thread(&mut self.heap)?;
        self.lock.as_ref().inspect(|lock| lock.thread_made());
        Ok(self.anchored_entry(EntryState::idle(thread), thread))
    }

    /// Makes `entry` the current one, and leaves the current one in its place.
    pub fn swap_entry(&mut self, entry: &mut Entry) {
        self.settle_fuel();
        std::mem::swap(&mut self.entry, &mut entry.state);
        std::mem::swap(&mut self.thread, &mut entry.thread);
        self.heap.collector.touch(self.thread);
        self.set_anchored(entry.anchors[0], entry.state.root.into());
        self.set_anchored(entry.anchors[1], entry.thread.into());
    }

    /// Lets an entry's thread be collected.
    #[inline]
    pub fn drop_entry(&mut self, entry: Entry) {
        entry.anchors.into_iter().for_each(|anchor| self.release(anchor));
    }

    #[inline]
    fn anchored_entry(&mut self, state: EntryState, thread: Thread) -> Entry {
        Entry {
            state,
            thread,
            anchors: [state.root, thread].map(|thread| self.anchor(thread.into())),
        }
    }

    /// Sets the current entry aside. The caller installs another.
    #[inline]
    pub(super) fn park(&mut self) -> Entry {
        self.guard_slots();
        self.settle_fuel();
        self.anchored_entry(self.entry, self.thread)
    }

    #[inline]
    pub(super) fn unpark(&mut self, entry: Entry) {
        self.settle_fuel();
        (self.entry, self.thread) = (entry.state, entry.thread);
        self.heap.collector.touch(self.thread);
        self.drop_entry(entry);
    }

    /// Sets the lock that [`Vm::unlocked`] releases and that running scripts hand off.
    pub fn set_universe_lock(&mut self, lock: Option<Arc<dyn UniverseLock>>) {
        self.lock = lock;
    }

    /// Does `work` with the universe's lock released, if it has one. [SAFE POINT]
    pub fn unlocked<R>(&mut self, work: impl FnOnce() -> R) -> R {
        // Blocking takes no fuel, so a loop of it would be slow to notice a deadline.
        self.poll_soon();
        self.check_rooting();
        let Some(lock) = self.lock.clone() else { return work() };
        let away = self.step_away(lock, |lock| lock.acquire());
        away.lock.release();
        work()
    }

    pub(super) fn hand_off_if_due(&mut self) {
        if let Some(lock) = self.lock.as_ref().filter(|lock| lock.hand_off_due()).cloned() {
            self.step_away(lock, |_| {}).lock.hand_off();
        }
    }

    /// Leaves the VM idle for others, until the result is dropped.
    fn step_away<F: Fn(&dyn UniverseLock)>(
        &mut self,
        lock: Arc<dyn UniverseLock>,
        come_back: F,
    ) -> RelockGuard<'_, F> {
        let entry = Some(self.park());
        (self.entry, self.thread) = (EntryState::idle(self.main_thread), self.main_thread);
        self.heap.collector.touch(self.thread);
        let fuel = (self.meter.limit.take(), self.meter.used);
        let tracebacks = (self.take_tracebacks(), std::mem::take(&mut self.is_error_escaping));
        let context = self.meter.context.take();
        RelockGuard { vm: self, lock, entry, fuel, context, tracebacks, come_back }
    }
}
