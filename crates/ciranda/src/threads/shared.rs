//! One universe for several OS threads.
//!
//! 1. The VM and its state are touched only by the holder of the lock.
//! 2. An OS thread has at most one entry in a universe, with a Lua thread and limits of its own.
//!    Whenever it gives the lock up, it takes those along and leaves the VM idle.
//! 3. The lock is taken back before anything else happens, so its hooks must not unwind.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::panic::{self, AssertUnwindSafe};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::thread::{self, ThreadId};
use std::time::Duration;

use ciranda_scheduler::{mutex, scheduler};
use ciranda_vm::{Entry, UniverseLock, Vm};

use crate::cx::{CxInner, deref_to_cx};
use crate::state::{EntryId, EntryState, State};
use crate::{Cx, Error, ErrorKind, Interrupt, LockHooks, Lua, Result, panics};

/// The hand-off interval that means never.
const NEVER: u64 = u64::MAX;

thread_local! {
    /// The universes in which this thread has an entry.
    static ENTERED: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

/// The host's lock, as the VM uses it. Its cells belong to the holder of the lock.
struct HookedLock {
    hooks: Box<dyn LockHooks>,
    state: NonNull<State>,
    waiters: AtomicUsize,
    hand_off_nanos: AtomicU64,
    /// When the holder first saw a waiter.
    contended_since: Cell<Option<Duration>>,
    /// The entries that are not the current one.
    away: RefCell<Vec<(ThreadId, EntryId, EntryState)>>,
    last_id: Cell<u32>,
    /// The Lua threads that the hooks have heard of and that are not yet freed.
    threads: Cell<usize>,
}

impl HookedLock {
    fn state(&self) -> &State {
        // SAFETY: this lock is used only while the universe is open.
        unsafe { self.state.as_ref() }
    }

    /// Calls a hook that ends with the lock held.
    fn wait(&self, hook: impl FnOnce()) {
        self.waiters.fetch_add(1, Ordering::Relaxed);
        or_abort(hook);
        self.waiters.fetch_sub(1, Ordering::Relaxed);
        self.contended_since.set(None);
    }

    fn lock(&self) {
        self.wait(|| self.hooks.lua_lock());
    }

    fn unlock(&self) {
        // SAFETY: every caller holds the lock.
        or_abort(|| unsafe { self.hooks.lua_unlock() });
    }

    fn leave(&self) {
        let state = self.state();
        self.away.borrow_mut().push((
            thread::current().id(),
            state.entry_id.take(),
            state.entry.take(),
        ));
    }

    fn come_back(&self) {
        let (mut away, thread) = (self.away.borrow_mut(), thread::current().id());
        let position =
            away.iter().position(|entry| entry.0 == thread).expect("this thread has left");
        let (_, id, entry) = away.swap_remove(position);
        self.state().entry_id.set(id);
        self.state().entry.replace(entry);
    }

    /// A number that no entry has now, and that none has had for a long time.
    fn free_id(&self) -> EntryId {
        loop {
            self.last_id.update(|id| id.wrapping_add(1));
            let id = EntryId(self.last_id.get());
            if self.away.borrow().iter().all(|entry| entry.1 != id) {
                return id;
            }
        }
    }
}

fn or_abort(hook: impl FnOnce()) {
    if let Err(_payload) = panic::catch_unwind(AssertUnwindSafe(hook)) {
        std::process::abort();
    }
}

impl UniverseLock for HookedLock {
    fn release(&self) {
        self.leave();
        self.unlock();
    }

    fn acquire(&self) {
        self.lock();
        self.come_back();
    }

    fn hand_off_due(&self) -> bool {
        let interval = self.hand_off_nanos.load(Ordering::Relaxed);
        if interval == NEVER || self.waiters.load(Ordering::Relaxed) == 0 {
            return false;
        }
        let now = self.state().time.elapsed();
        let since = self.contended_since.get().unwrap_or(now);
        self.contended_since.set(Some(since));
        now.saturating_sub(since) >= Duration::from_nanos(interval)
    }

    fn hand_off(&self) {
        self.leave();
        // SAFETY: the VM calls this with the lock held.
        self.wait(|| unsafe { self.hooks.thread_yield() });
        self.come_back();
    }

    fn thread_made(&self) {
        self.threads.update(|count| count + 1);
        panics::contain(|| self.hooks.thread_made());
    }

    fn thread_freed(&self) {
        // Threads from before the universe was shared were never announced.
        if let Some(count) = self.threads.get().checked_sub(1) {
            self.threads.set(count);
            panics::contain(|| self.hooks.thread_freed());
        }
    }
}

struct Universe {
    id: u64,
    lua: ManuallyDrop<Lua>,
    vm: NonNull<Vm>,
    hooked_lock: Arc<HookedLock>,
    /// The limits that each entry starts with.
    fuel: Option<u64>,
    timeout: Option<Duration>,
    interrupt: Option<Interrupt>,
}

// SAFETY: a `Lua` is `Send`, the hooks are `Send + Sync`, and all else that changes is atomic or
// is touched only under the lock (rule 1). Closures are `Sync`, and userdata refuses other threads.
unsafe impl Send for Universe {}
// SAFETY: as above.
unsafe impl Sync for Universe {}

impl Drop for Universe {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let mut lua = unsafe { ManuallyDrop::take(&mut self.lua) };
        // No other thread is left, so closing needs no lock.
        lua.vm().set_universe_lock(None);
        scheduler(lua.vm()).is_shared = false;
        panics::contain(|| drop(lua));
        (0..self.hooked_lock.threads.get()).for_each(|_| self.hooked_lock.thread_freed());
        self.hooked_lock.hooks.universe_closed();
        panics::resume();
    }
}

/// A Lua state that several OS threads use in turn: one universe, with common globals and one lock.
///
/// Only one thread runs Lua at a time. For scripts that run in parallel, give each thread a
/// [`Lua`] of its own. The state is closed when the last clone is dropped.
///
/// ```
/// # use ciranda::{FairLock, Lua};
/// let mut lua = Lua::new()?;
/// let visit = lua.load("visit.lua", "visits = (visits or 0) + 1")?;
/// let shared = lua.share(FairLock::default());
/// std::thread::scope(|threads| {
///     for _ in 0..4 {
///         threads.spawn(|| visit.call::<()>(&mut shared.lock(), ()).unwrap());
///     }
/// });
/// assert_eq!(shared.lock().get::<i64>("visits")?, 4);
/// # Ok::<(), ciranda::Error>(())
/// ```
#[derive(Clone)]
pub struct Shared(Arc<Universe>);

impl Lua {
    /// Opens the state to several OS threads, under `lock`. [`FairLock`](crate::FairLock) is the
    /// usual one.
    ///
    /// The fuel and the time that are left now become the limits with which each entry starts.
    /// An interrupt handle from before stops every entry that is inside.
    pub fn share(mut self, lock: impl LockHooks) -> Shared {
        static UNIVERSES: AtomicU64 = AtomicU64::new(0);
        lock.universe_opened();
        let (vm, state) = self.pointers();
        #[expect(clippy::arc_with_non_send_sync, reason = "`Universe` says why it may be shared")]
        let hooked_lock = Arc::new(HookedLock {
            hooks: Box::new(lock),
            state,
            waiters: 0.into(),
            hand_off_nanos: NEVER.into(),
            contended_since: None.into(),
            away: RefCell::default(),
            last_id: 0.into(),
            threads: 0.into(),
        });
        self.vm().set_universe_lock(Some(hooked_lock.clone()));
        // Hand-off goes by the clock, and so may the limits of each entry.
        self.watch_time();
        scheduler(self.vm()).is_shared = true;
        let (fuel, timeout) = (self.fuel_left(), self.time_left());
        let interrupt = self.state().entry.take().limits.interrupt;
        let (id, lua) = (UNIVERSES.fetch_add(1, Ordering::Relaxed), ManuallyDrop::new(self));
        Shared(Arc::new(Universe { id, lua, vm, hooked_lock, fuel, timeout, interrupt }))
    }
}

impl Cx {
    /// Runs blocking work, and lets other threads into a [shared](Shared) universe meanwhile.
    ///
    /// In a state that is not shared, it just calls `work`.
    pub fn unlocked<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let outcome = self.vm().unlocked(|| panic::catch_unwind(AssertUnwindSafe(work)));
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}

impl Shared {
    /// Waits for the lock, and enters the universe on a new Lua thread.
    ///
    /// # Panics
    /// Where [`Shared::enter`] fails.
    #[track_caller]
    pub fn lock(&self) -> Locked<'_> {
        match self.enter() {
            Ok(locked) => locked,
            Err(error) => panic!("{error}"),
        }
    }

    /// As [`Shared::lock`], but it is an error if this thread is inside the universe already, even
    /// in [`Cx::unlocked`], or the system has no memory for a Lua thread.
    pub fn enter(&self) -> Result<Locked<'_>> {
        let universe = &*self.0;
        let is_new = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            (!entered.contains(&universe.id)).then(|| entered.push(universe.id)).is_some()
        });
        if is_new != Ok(true) {
            return Err(Error::new(
                ErrorKind::Misuse,
                "this thread has already locked this Lua universe",
            ));
        }
        universe.hooked_lock.lock();
        // SAFETY: the guard borrows the universe, and holds the lock whenever its record is used.
        let record = unsafe { CxInner::outermost(universe.vm, universe.hooked_lock.state) };
        let mut locked = Locked { record, universe, entry: None };
        locked.start()?;
        panics::resume();
        Ok(locked)
    }

    /// Makes a running script give the lock to a waiting thread after about `interval`.
    ///
    /// By default it never does, and a call is atomic unless it blocks. With hand-off, another
    /// thread may run at any call or turn of a loop, so scripts need a [mutex](Cx::mutex).
    pub fn set_hand_off(&self, interval: Option<Duration>) {
        let nanos = interval.and_then(|interval| interval.as_nanos().try_into().ok());
        self.0.hooked_lock.hand_off_nanos.store(nanos.unwrap_or(NEVER), Ordering::Relaxed);
    }
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared").finish_non_exhaustive()
    }
}

/// One OS thread's entry into a [`Shared`] universe. It dereferences to [`Cx`], and dropping it
/// releases the lock.
///
/// Its fuel limit, deadline, interrupt handle and loans are its own. The memory limit is common.
#[must_use = "dropping it releases the lock"]
pub struct Locked<'a> {
    record: CxInner,
    universe: &'a Universe,
    /// What was current before this entry.
    entry: Option<Entry>,
}

deref_to_cx!(Locked<'_>);

impl Locked<'_> {
    fn start(&mut self) -> Result<()> {
        let universe = self.universe;
        let (vm, state) = self.parts();
        state.entry_id.set(universe.hooked_lock.free_id());
        // A script that has filled the heap must not keep the host out.
        let limit = vm.memory_limit();
        vm.set_memory_limit(None);
        let entry = vm.new_entry();
        vm.set_memory_limit(limit);
        let mut entry = entry.map_err(|_| Error::out_of_memory())?;
        vm.swap_entry(&mut entry);
        state.entry.borrow_mut().limits.set_common_interrupt(universe.interrupt.clone());
        self.entry = Some(entry);
        self.set_fuel_limit(universe.fuel);
        self.set_timeout(universe.timeout);
        Ok(())
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let (universe, entry) = (self.universe, self.entry.take());
        let (vm, state) = self.parts();
        mutex::entry_ended(vm, state.entry_id.take().0);
        state.entry.take();
        if let Some(mut entry) = entry {
            vm.set_fuel_limit(None);
            vm.swap_entry(&mut entry);
            vm.drop_entry(entry);
        }
        universe.hooked_lock.unlock();
        // At the thread's exit the list may be gone, and then nothing needs removing.
        let _ = ENTERED.try_with(|entered| entered.borrow_mut().retain(|&id| id != universe.id));
        panics::resume();
    }
}
