//! What a host can choose about its tasks, and the mutex with which they share data.

use std::time::Duration;

use ciranda_scheduler::{mutex, scheduler};

use crate::{Cx, Result, UserData};

impl Cx {
    /// Lets busy tasks of [`Cx::spawn`] take turns with each other, and with a stepped [`Task`](crate::Task).
    ///
    /// By default a task runs until it waits: a busy one gives the executor or the stepping host its
    /// turn, and then goes on before any other. With interleaving, another may
    /// run at any call or turn of a loop, so data that several change needs a [mutex](Cx::mutex).
    pub fn set_interleaving(&mut self, interleaves: bool) {
        scheduler(self.vm()).interleaves = interleaves;
    }

    /// Sets how long `__close` handlers may wait once a limit or an interrupt has ended their task,
    /// or the state is being closed. The default is one second.
    pub fn set_cleanup_timeout(&mut self, timeout: Duration) {
        scheduler(self.vm()).cleanup_timeout = timeout;
    }

    /// Makes a mutex with which scripts guard their own data, between tasks or OS threads.
    ///
    /// `m:lock()` waits and returns a guard, which `<close>` or `guard:unlock()` releases.
    /// `m:try_lock()` returns a guard or `nil`, and `m:is_locked()` a boolean. Waiting suspends a
    /// task, or else blocks the OS thread with the universe unlocked. Waiters are served in order,
    /// and a task or a [`Locked`](crate::Locked) entry that ends loses the mutexes that it holds.
    ///
    /// ```
    /// # let mut lua = ciranda::Lua::new()?;
    /// let mutex = lua.mutex()?;
    /// lua.set("m", mutex)?;
    /// lua.eval::<()>("do local guard <close> = m:lock(); assert(m:is_locked()) end")?;
    /// assert!(!lua.eval::<bool>("m:is_locked()")?);
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn mutex(&mut self) -> Result<UserData> {
        let mutex = self.allocate(mutex::new)?;
        Ok(UserData::rooted(self, mutex))
    }
}
