//! Creates the command's Lua state, and closes it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ciranda::{Libs, Lua, Result, standalone};
use ciranda_runtime::Runtime;

use crate::console::write_error;
use crate::options::Options;

static HAS_LOST_ERROR: AtomicBool = AtomicBool::new(false);

pub fn new_state(program: &str, options: &Options) -> Result<Lua> {
    let mut lua = (options.jit.builder())
        .standalone()
        .libs(if options.sandbox { Libs::Safe } else { Libs::All })
        .ignore_environment(options.ignore_environment)
        .yield_anywhere(options.yield_anywhere)
        .build()?;
    #[cfg(all(
        target_os = "linux",
        target_env = "gnu",
        any(target_arch = "x86_64", target_arch = "aarch64")
    ))]
    #[expect(unsafe_code)]
    if !options.sandbox {
        // SAFETY: outside the sandbox, whoever runs a script trusts it with the whole process.
        unsafe { ciranda_capi::enable_c_modules(&mut lua) };
    }
    let program = program.to_owned();
    Runtime::new()
        .virtual_time(options.virtual_time)
        .on_lost_error(move |report| {
            HAS_LOST_ERROR.store(true, Relaxed);
            write_error(format!("{program}: {report}\n").as_bytes());
        })
        .install(&mut lua)?;
    lua.set_memory_limit(options.max_memory);
    Ok(lua)
}

/// Cancels any tasks and runs the finalisers. Returns whether no task's failure has gone unheard.
pub fn close(mut lua: Lua) -> bool {
    let has_tasks = lua.task_count() > 0;
    if !has_tasks {
        // With no task to run, this only reports the lost errors.
        let _ = ciranda_runtime::run(&mut lua);
    }
    // Only freeing the state reports what its tasks lose. A debug build is checked for leaks.
    if has_tasks || cfg!(debug_assertions) {
        lua.close();
    } else {
        standalone::close_and_leak(lua);
    }
    !HAS_LOST_ERROR.load(Relaxed)
}
