//! The host's control of the garbage collector.

use std::time::Duration;

use ciranda_vm::Vm;

use crate::{Cx, Result};

/// How the collector divides its work. Either way it works in short steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CollectorMode {
    /// Most cycles look only at young objects.
    #[default]
    Generational,
    /// Every cycle looks at the whole heap.
    Incremental,
}

impl Cx {
    /// Runs a full collection, and the finalisers that it makes due.
    pub fn collect_garbage(&mut self) -> Result<()> {
        self.release_roots();
        self.run_lua(Vm::collect)
    }

    /// Collects for about `time`, or until a cycle ends, and returns whether one has. It works even
    /// while the collector is stopped, so a game can collect in the idle part of each frame.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let mut lua = ciranda::Lua::new()?;
    /// lua.set_collector_running(false);
    /// for _frame in 0..3 {
    ///     lua.eval::<()>("for i = 1, 1000 do local _ = { i } end")?;
    ///     lua.collect_for(Duration::from_millis(2))?;
    /// }
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn collect_for(&mut self, time: Duration) -> Result<bool> {
        self.release_roots();
        let end = self.state().time.elapsed().saturating_add(time);
        while !self.run_lua(Vm::collect_briefly)? {
            if self.state().time.elapsed() >= end {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Stops or restarts the work that allocation causes. At the memory limit it collects anyway.
    pub fn set_collector_running(&mut self, is_running: bool) {
        self.vm().collector().running = is_running;
    }

    /// Whether allocation makes the collector work.
    pub fn is_collector_running(&mut self) -> bool {
        self.vm().collector().running
    }

    /// Sets the mode, and returns the one before. Lua's `collectgarbage` sets its parameters.
    pub fn set_collector_mode(&mut self, mode: CollectorMode) -> CollectorMode {
        let generational = &mut self.vm().collector().generational;
        match std::mem::replace(generational, mode == CollectorMode::Generational) {
            true => CollectorMode::Generational,
            false => CollectorMode::Incremental,
        }
    }
}
