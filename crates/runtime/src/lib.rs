//! Concurrency for scripts run by [`ciranda`]: the Lua modules `ciranda.coro`, `ciranda.task`,
//! `ciranda.net`, `ciranda.fs`, `ciranda.process` and `ciranda.worker`.
//!
//! ```
//! let mut lua = ciranda::Lua::new()?;
//! ciranda_runtime::Runtime::new().install(&mut lua)?;
//!
//! let main = lua.load("main.lua", r#"
//!     local task = require "ciranda.task"
//!     return task.race {
//!         function() task.sleep(60) return "tortoise" end,
//!         function() task.sleep(0.01) return "hare" end,
//!     }
//! "#)?;
//! let winner: String = ciranda_runtime::call(&mut lua, &main, ())?;
//! assert_eq!(winner, "hare");
//! # Ok::<(), ciranda::Error>(())
//! ```
//!
//! A script can wait whenever it runs as a task: under [`call`], [`run`] or [`step`], or under the
//! task and async interfaces of `ciranda` itself, on any executor.
//!
//! The last four modules come with the default feature `io`. Without it the crate needs neither
//! tokio nor threads, and builds for WebAssembly.

#![forbid(unsafe_code)]
// Channels can always hold copied values, but only workers make use of that.
#![cfg_attr(not(feature = "io"), allow(dead_code))]

mod channel;
mod clock;
mod copy;
mod coro;
mod drive;
#[cfg(feature = "io")]
mod io;
mod ledger;
mod modules;
mod state;
mod task;
mod wait;
#[cfg(feature = "io")]
mod worker;

use std::fmt;

use ciranda::{Cx, Result, internal};
pub use drive::{Progress, call, run, step, wait_for};
use task::lost::Reporter;

/// The settings with which the modules are added to a VM.
#[derive(Clone, Default)]
#[must_use = "the settings do nothing until `install` is called"]
pub struct Runtime {
    sandboxed: bool,
    virtual_time: bool,
    reporter: Reporter,
}

impl Runtime {
    /// All the modules, on the VM's own clock.
    pub fn new() -> Self {
        Self::default()
    }

    /// Leaves out the modules that reach beyond the VM: net, fs, process and worker.
    pub fn sandboxed(self, sandboxed: bool) -> Self {
        Self { sandboxed, ..self }
    }

    /// Makes the clock of `ciranda.task` jump to the next timer whenever every task is asleep.
    pub fn virtual_time(self, virtual_time: bool) -> Self {
        Self { virtual_time, ..self }
    }

    /// Takes the report of each error that no task awaited, which otherwise goes to standard error.
    ///
    /// An error counts as lost once its task's object is collected, or [`run`] or [`step`] finds
    /// no task left. Workers call `report` from their own threads.
    pub fn on_lost_error(self, report: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { reporter: Reporter::new(report), ..self }
    }

    /// Puts the modules in `package.preload`. Each is built when it is first required.
    ///
    /// # Errors
    /// If memory runs out, or this VM has the modules already.
    pub fn install(self, cx: &mut Cx) -> Result<()> {
        let vm = internal::vm(cx);
        if state::is_installed(vm) {
            return Err(ciranda::Error::runtime("the runtime is installed already"));
        }
        modules::preload(vm, self.sandboxed).map_err(|error| internal::error_from_vm(cx, error))?;
        let vm = internal::vm(cx);
        state::install(vm, self.virtual_time, self.reporter);
        drive::set_hooks(vm);
        Ok(())
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Runtime")
            .field("sandboxed", &self.sandboxed)
            .field("virtual_time", &self.virtual_time)
            .finish_non_exhaustive()
    }
}
