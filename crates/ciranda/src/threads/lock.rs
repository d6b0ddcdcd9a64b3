//! The hooks through which a host supplies the lock of a shared universe, and ready-made ones.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::fmt;

use parking_lot::RawFairMutex;
use parking_lot::lock_api::RawMutex;

use crate::panics;

/// The lock of a [shared](crate::Shared) universe, and notices of the universe's life.
///
/// There is one lock for the whole universe, never one for each coroutine. [`FairLock`],
/// [`RawLock`] and [`Observed`] cover most needs with no `unsafe`.
///
/// # Safety
///
/// `lua_lock` must not return while another thread holds the lock, and must see all that was
/// written before the last `lua_unlock`, as any mutex does. `thread_yield` must return with the
/// lock held. If one of those three panics, the process aborts.
pub unsafe trait LockHooks: Send + Sync + 'static {
    /// Takes the lock. It is never called by the thread that holds it.
    fn lua_lock(&self);

    /// Releases the lock.
    ///
    /// # Safety
    /// The calling thread must hold the lock.
    unsafe fn lua_unlock(&self);

    /// Lets a waiting thread have the lock, and takes it again: `luai_threadyield`. It is called
    /// during a running script if [hand-off](crate::Shared::set_hand_off) is on and a thread waits.
    ///
    /// The default unlocks, yields to the operating system and locks.
    ///
    /// # Safety
    /// The calling thread must hold the lock.
    unsafe fn thread_yield(&self) {
        // SAFETY: passed on from the caller.
        unsafe { self.lua_unlock() };
        std::thread::yield_now();
        self.lua_lock();
    }

    /// The universe has been shared. This comes before any other call.
    fn universe_opened(&self) {}

    /// The universe has been closed. This comes after every other call.
    fn universe_closed(&self) {}

    /// A Lua thread has been made: a coroutine, a task, or the thread of an entry.
    fn thread_made(&self) {}

    /// A Lua thread has been freed.
    fn thread_freed(&self) {}
}

/// Any [`lock_api`](crate::lock_api) mutex as the lock of a universe.
///
/// Hand-off is only as fair as the mutex is.
pub struct RawLock<R: RawMutex> {
    mutex: R,
    /// What the mutex gave its holder.
    guard: UnsafeCell<Option<R::Guard>>,
}

// SAFETY: only the holder of the mutex touches the guard, and it unlocks on the thread that locked.
unsafe impl<R: RawMutex + Sync> Sync for RawLock<R> {}
// SAFETY: as above. A guard that is still there when the lock is dropped is forgotten.
unsafe impl<R: RawMutex + Send> Send for RawLock<R> {}

impl<R: RawMutex> Default for RawLock<R> {
    fn default() -> Self {
        Self { mutex: R::INIT, guard: None.into() }
    }
}

impl<R: RawMutex> Drop for RawLock<R> {
    fn drop(&mut self) {
        std::mem::forget(self.guard.get_mut().take());
    }
}

impl<R: RawMutex> fmt::Debug for RawLock<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RawLock").finish_non_exhaustive()
    }
}

// SAFETY: `RawMutex` makes the same promise.
unsafe impl<R: RawMutex + Send + Sync + 'static> LockHooks for RawLock<R> {
    fn lua_lock(&self) {
        let guard = self.mutex.lock();
        // SAFETY: this thread holds the mutex.
        unsafe { *self.guard.get() = Some(guard) };
    }

    unsafe fn lua_unlock(&self) {
        // SAFETY: this thread holds the mutex, and the guard is from when it took it.
        unsafe { self.mutex.unlock((*self.guard.get()).take().expect("the lock is held")) }
    }
}

/// The usual lock: threads get it in the order in which they asked.
#[derive(Debug, Default)]
pub struct FairLock(RawLock<RawFairMutex>);

// SAFETY: the inner lock makes the same promise.
unsafe impl LockHooks for FairLock {
    fn lua_lock(&self) {
        self.0.lua_lock();
    }

    unsafe fn lua_unlock(&self) {
        // SAFETY: passed on from the caller.
        unsafe { self.0.lua_unlock() }
    }

    unsafe fn thread_yield(&self) {
        // Unlocking hands the mutex to the first waiter, so the system need not be asked to yield.
        // SAFETY: passed on from the caller.
        unsafe { self.lua_unlock() };
        self.lua_lock();
    }
}

/// A call of one of the [`LockHooks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LockEvent {
    /// [`LockHooks::universe_opened`]
    UniverseOpened,
    /// [`LockHooks::lua_lock`], once the lock is held.
    Lock,
    /// [`LockHooks::lua_unlock`], while the lock is still held.
    Unlock,
    /// [`LockHooks::thread_yield`], while the lock is still held.
    ThreadYield,
    /// [`LockHooks::thread_made`]
    ThreadMade,
    /// [`LockHooks::thread_freed`]
    ThreadFreed,
    /// [`LockHooks::universe_closed`]
    UniverseClosed,
}

/// A lock whose calls a closure is told of, on the thread that makes them.
///
/// ```
/// # use ciranda::{FairLock, LockEvent, Lua, Observed};
/// let (sender, events) = std::sync::mpsc::channel();
/// let lock = Observed::new(FairLock::default(), move |event| sender.send(event).unwrap());
/// drop(Lua::new()?.share(lock));
/// assert_eq!(events.iter().next(), Some(LockEvent::UniverseOpened));
/// assert_eq!(events.iter().last(), Some(LockEvent::UniverseClosed));
/// # Ok::<(), ciranda::Error>(())
/// ```
pub struct Observed<L> {
    lock: L,
    observer: Box<dyn Fn(LockEvent) + Send + Sync>,
}

impl<L: LockHooks> Observed<L> {
    /// Passes each call on to `lock`, and tells `observer` of it.
    pub fn new(lock: L, observer: impl Fn(LockEvent) + Send + Sync + 'static) -> Self {
        Self { lock, observer: Box::new(observer) }
    }

    fn tell(&self, event: LockEvent) -> &L {
        panics::contain(|| (self.observer)(event));
        &self.lock
    }
}

impl<L> fmt::Debug for Observed<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observed").finish_non_exhaustive()
    }
}

// SAFETY: the inner lock makes the same promise, and the observer cannot reach it.
unsafe impl<L: LockHooks> LockHooks for Observed<L> {
    fn lua_lock(&self) {
        self.lock.lua_lock();
        self.tell(LockEvent::Lock);
    }

    unsafe fn lua_unlock(&self) {
        // SAFETY: passed on from the caller.
        unsafe { self.tell(LockEvent::Unlock).lua_unlock() }
    }

    unsafe fn thread_yield(&self) {
        // SAFETY: passed on from the caller.
        unsafe { self.tell(LockEvent::ThreadYield).thread_yield() }
    }

    fn universe_opened(&self) {
        self.tell(LockEvent::UniverseOpened).universe_opened();
    }

    fn universe_closed(&self) {
        self.tell(LockEvent::UniverseClosed).universe_closed();
    }

    fn thread_made(&self) {
        self.tell(LockEvent::ThreadMade).thread_made();
    }

    fn thread_freed(&self) {
        self.tell(LockEvent::ThreadFreed).thread_freed();
    }
}
