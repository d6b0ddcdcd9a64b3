//! Concurrency for scripts run by [`ciranda`]: the Lua modules `ciranda.coro`, `ciranda.task`,
//! `ciranda.persist`, `ciranda.net`, `ciranda.fs`, `ciranda.process` and `ciranda.worker`.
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
mod class;
mod coro;
mod drive;
mod external_bytes;
mod hooks;
#[cfg(feature = "io")]
mod io;
mod lost;
mod modules;
mod saves;
mod state;
mod task;
#[cfg(feature = "io")]
mod worker;

use std::fmt;

use ciranda::{Cx, Error, Libs, Result};
use ciranda_scheduler::scheduler;
use ciranda_vm::HasVm;
pub use drive::{Progress, call, run, step};
use lost::{LostErrors, Reporter};

/// The settings with which the modules are added to a VM.
#[derive(Clone, Default)]
#[must_use = "the settings do nothing until `install` is called"]
pub struct Runtime {
    sandboxed: Option<bool>,
    virtual_time: bool,
    reporter: Reporter,
}

impl Runtime {
    /// The modules that the state's libraries allow, on its own clock.
    pub fn new() -> Self {
        Self::default()
    }

    /// Leaves out the modules that reach beyond the VM: net, fs, process and worker.
    ///
    /// By default they are left out unless the state has both [`Libs::Io`] and [`Libs::Os`].
    pub fn sandboxed(self, sandboxed: bool) -> Self {
        Self { sandboxed: Some(sandboxed), ..self }
    }

    /// Makes the clock of `ciranda.task` jump to the next timer whenever every task is asleep.
    pub fn virtual_time(self, virtual_time: bool) -> Self {
        Self { virtual_time, ..self }
    }

    /// Takes the report of each error that no task awaited, and of each cleanup that was cut off.
    /// These otherwise go to standard error.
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
        if state::is_installed(cx.vm()) {
            return Err(Error::runtime("the runtime is installed already"));
        }
        let sandboxed = self.sandboxed.unwrap_or(!cx.libs().contains(Libs::Io | Libs::Os));
        modules::preload(cx, sandboxed)?;
        #[cfg(feature = "io")]
        if !sandboxed {
            let template = cx.template();
            let runtime = Self { virtual_time: false, ..self.clone() };
            worker::allow(cx.vm(), move || {
                let mut lua = template.builder().build()?;
                runtime.clone().install(&mut lua).map(|()| lua)
            });
        }
        let vm = cx.vm();
        state::install(vm, modules::MODULES, LostErrors::new(self.reporter));
        if cfg!(feature = "io") && !sandboxed {
            vm.set_data(ciranda_stdlib::ModuleObserver(channel::message::modules::record));
        }
        ciranda_scheduler::start_clock(vm, self.virtual_time);
        scheduler(vm).hooks = hooks::HOOKS;
        saves::install(vm);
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
