//! Creates the Lua state and runs functions in it. Nothing else in the command does either.
//!
//! The rest of the command works on the VM's own slots and errors, so this module translates.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ciranda::internal::{self, tasks};
use ciranda::{Cx, Interrupt, Libs, Lua, Value, Variadic};
use ciranda_runtime::Runtime;
use ciranda_stdlib::Output;
use ciranda_vm::{Anchor, Error, Result, Traceback, Vm};

use crate::console::write_error;
use crate::options::Options;
use crate::stop;

static HAS_LOST_ERROR: AtomicBool = AtomicBool::new(false);

/// Where the registry has the main thread.
const MAIN_THREAD_KEY: i64 = 1;

pub struct Engine {
    lua: Lua,
    interrupt: Interrupt,
    /// The root of the task that was started last.
    main_thread: Anchor,
    /// Those of the error that a task has just ended with.
    tracebacks: Vec<Traceback>,
}

impl Engine {
    pub fn new(program: &str, options: &Options) -> ciranda::Result<Self> {
        let builder = Lua::builder()
            .libs(if options.sandbox { Libs::Safe } else { Libs::All })
            .yield_anywhere(options.yield_anywhere);
        let mut lua = internal::builder_with_host(builder, |host| {
            host.output = Output::Buffered;
            host.ignore_environment = options.ignore_environment;
        })
        .build()?;
        let program = program.to_owned();
        Runtime::new()
            .sandboxed(options.sandbox)
            .virtual_time(options.virtual_time)
            .on_lost_error(move |report| {
                HAS_LOST_ERROR.store(true, Relaxed);
                write_error(format!("{program}: {report}\n").as_bytes());
            })
            .install(&mut lua)?;
        lua.set_memory_limit(options.max_memory);
        let interrupt = lua.interrupt_handle();
        let vm = internal::vm(&mut lua);
        // The mode that `lua` starts in.
        vm.collector().generational = true;
        vm.set_watchdog(Some(Box::new(stop::reason)));
        let main_thread = vm.anchor(vm.current_thread().into());
        Ok(Self { lua, interrupt, main_thread, tracebacks: Vec::new() })
    }

    /// The VM, whose slots are the command's scratch space.
    pub fn vm(&mut self) -> &mut Vm {
        internal::vm(&mut self.lua)
    }

    /// Runs the function that lies under the top `arguments` slots, as a task. It and they are
    /// replaced by the results, which are counted. Tasks that it spawned may be unfinished.
    pub fn run(&mut self, arguments: usize) -> Result<usize> {
        let (slot, main_thread) = (self.vm().top() - arguments, self.main_thread);
        let results = self.drive(|cx, interrupt| call(cx, slot, main_thread, interrupt))?;
        let count = results.len();
        for result in results.0 {
            let pushed = internal::to_raw(&mut self.lua, result);
            let result = pushed.map_err(|error| internal::error_to_vm(&mut self.lua, error))?;
            self.vm().push(result)?;
        }
        Ok(count)
    }

    /// Runs the remaining tasks to their ends.
    pub fn finish(&mut self) -> Result<()> {
        self.drive(|cx, interrupt| {
            if tasks::count(internal::vm(cx)) > 0 {
                stop::relay_interrupts(interrupt);
            }
            ciranda_runtime::run(cx)
        })
    }

    fn drive<T>(
        &mut self,
        run: impl FnOnce(&mut Cx, &Interrupt) -> ciranda::Result<T>,
    ) -> Result<T> {
        // The watchdog stops a task that runs. These two stop those that wait.
        self.interrupt.clear();
        self.lua.set_timeout(stop::time_left());
        run(&mut self.lua, &self.interrupt).map_err(|error| {
            self.tracebacks = internal::tracebacks(&error).to_vec();
            // Raising the error again would lend its traceback to later ones with the same message.
            match error.value().map(|value| internal::to_raw(&mut self.lua, value.clone())) {
                Some(Ok(value)) => Error::value(value),
                _ => internal::error_to_vm(&mut self.lua, error),
            }
        })
    }

    /// The tracebacks of the error that has just been returned.
    pub fn take_tracebacks(&mut self) -> Vec<Traceback> {
        let mut tracebacks = self.vm().take_tracebacks();
        tracebacks.append(&mut self.tracebacks);
        tracebacks
    }

    /// Cancels any tasks and runs the finalisers. Returns whether every task's error was awaited.
    pub fn close(mut self) -> bool {
        if tasks::count(self.vm()) > 0 {
            self.lua.close();
        } else {
            // With no task to run, this only reports the lost errors.
            let _ = ciranda_runtime::run(&mut self.lua);
            self.vm().close();
            // The end of the process frees the memory faster. A debug build is checked for leaks.
            if !cfg!(debug_assertions) {
                std::mem::forget(self.lua);
            }
        }
        !HAS_LOST_ERROR.load(Relaxed)
    }
}

/// Spawns the value in `slot` with the arguments above it, and waits for that task.
fn call(
    cx: &mut Cx,
    slot: usize,
    main_thread: Anchor,
    interrupt: &Interrupt,
) -> ciranda::Result<Variadic<Value>> {
    let (mut join, task) = internal::spawn_from_slot(cx, slot)?;
    succeed_main_thread(internal::vm(cx), main_thread, task)
        .map_err(|error| internal::error_from_vm(cx, error))?;
    // A script that never waits starts no thread.
    tasks::block_until(cx, |_| Some(join.try_take())).unwrap_or_else(|| {
        stop::relay_interrupts(interrupt);
        ciranda_runtime::wait_for(cx, join)
    })
}

/// Hands the main thread's hook and its place in the registry on to the root of `task`.
///
/// `lua` runs every chunk in one thread, so a tool such as `-l luacov` sets its hook only once.
fn succeed_main_thread(vm: &mut Vm, main_thread: Anchor, task: tasks::TaskKey) -> Result<()> {
    let root = tasks::vm_task(vm, task).and_then(|task| vm.task_thread(task));
    let root = root.expect("the task has yet to run");
    if let Some(hook) = vm.anchored(main_thread).as_thread().and_then(|last| vm.hook(last)) {
        vm.set_hook(root, Some(hook));
    }
    vm.set_anchored(main_thread, root.into());
    vm.raw_set_int(vm.registry(), MAIN_THREAD_KEY, root.into())
}
