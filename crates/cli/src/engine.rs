//! Creates the Lua state and runs functions in it. Nothing else in the command does either.

use ciranda_stdlib::{Host, Output, Selection};
use ciranda_vm::{Error, Result, TaskOutcome, Vm};

use crate::options::Options;
use crate::stop;

pub struct Engine {
    vm: Box<Vm>,
}

impl Engine {
    pub fn new(options: &Options) -> Result<Self> {
        let mut vm = Vm::new()?;
        let selection = if options.sandbox { Selection::SAFE } else { Selection::ALL };
        let host = Host {
            output: Output::Buffered,
            ignore_environment: options.ignore_environment,
            ..Host::default()
        };
        ciranda_stdlib::open(&mut vm, selection, host)?;
        // The mode that `lua` starts in.
        vm.collector().generational = true;
        vm.set_memory_limit(options.max_memory);
        vm.set_yield_anywhere(options.yield_anywhere);
        vm.set_watchdog(Some(Box::new(stop::reason)));
        Ok(Self { vm })
    }

    /// The VM, whose slots are the command's scratch space.
    pub fn vm(&mut self) -> &mut Vm {
        &mut self.vm
    }

    /// Runs the function that lies under the top `arguments` slots, as a task. It and they are
    /// replaced by the results, which are counted. After an error, the VM holds its tracebacks.
    pub fn run(&mut self, arguments: usize) -> Result<usize> {
        let task = self.vm.new_task(arguments)?;
        loop {
            match self.vm.run_task(task, None) {
                TaskOutcome::Finished(results) => return Ok(results),
                TaskOutcome::Failed(error) => return Err(error),
                TaskOutcome::Pending => return Err(Error::plain("the task waits for nothing")),
                TaskOutcome::OutOfFuel => {}
            }
        }
    }

    /// Runs the finalisers. The memory is left for the end of the process to free, which is faster.
    pub fn close(mut self) {
        self.vm.close();
        std::mem::forget(self.vm);
    }
}
