//! What the scheduler needs from the crates above it.

use std::any::Any;
use std::rc::Rc;
use std::time::Duration;

use ciranda_vm::{Error, Kill, Result, Traceback, Value, Vm};

use crate::Task;
use crate::wait::Wait;

/// The embedding API's side of a VM: its clocks, its limits and its form of errors.
pub trait Embedder {
    /// The time for deadlines. It stands still while a debugger has stopped a task.
    fn real_time(&self) -> Duration;

    /// The time for budgets.
    fn budget_time(&self) -> Duration;

    /// The time for scripts' timers, which a host may replace.
    fn script_time(&self) -> Duration;

    /// The time until the deadline, if there is one.
    fn time_left(&self) -> Option<Duration>;

    /// The deadline or interrupt that must stop scripts now.
    fn due_kill(&self) -> Option<Kill>;

    /// Hears that `kill` has stopped the tasks of an outermost step.
    fn kill_delivered(&self, kill: Kill);

    /// Tells apart the OS threads inside a shared universe.
    fn entry_id(&self) -> u32;

    /// Runs code of the host's, and keeps any panic for when the VM has been left.
    fn contain_panic(&self, code: &mut dyn FnMut());

    /// Whether such a panic is being kept.
    fn has_panicked(&self) -> bool;

    /// The host's form of the error that has ended a task. A safe point.
    fn describe(&self, vm: &mut Vm, error: Error) -> Rc<dyn TaskError>;

    /// Lets go of the values of the errors, and the other handles, that have been dropped.
    fn release_handles(&self, vm: &mut Vm);

    /// The host's form of a kill that struck at `tracebacks`.
    fn describe_kill(&self, kill: Kill, tracebacks: &[Traceback]) -> Rc<dyn TaskError>;
}

/// The error that has ended a task, as the [`Embedder`] keeps it.
pub trait TaskError: Any {
    /// The message, without a traceback.
    fn text(&self) -> &str;

    /// The traceback of the place where it arose.
    fn traceback_text(&self) -> Option<String>;

    /// The Lua value that was thrown, if one was. It is not rooted. A safe point.
    fn thrown_value(&self, vm: &mut Vm) -> Option<Value>;

    /// The error with which a native function raises it again.
    fn raise(&self, vm: &mut Vm) -> Error;
}

/// How the library `ciranda.task` takes part in scheduling. It owns channels and task groups.
#[derive(Clone, Copy)]
pub struct Hooks {
    /// Takes a stopped task out of the channels that it waits on.
    pub leave_channels: fn(&mut Vm, Wait),
    /// Tells a group, as given to [`watch`](crate::watch), that a member has ended.
    pub member_ended: fn(&mut Vm, Value, Task),
    /// Makes the value in which a script's task keeps its error. The flag says that a limit killed
    /// it. A safe point.
    pub keep_error: fn(&mut Vm, Task, Rc<dyn TaskError>, bool) -> Result<Value>,
    /// Hears that no task is ready, and the time to the next timer. Returns how long the driver may
    /// sleep. A safe point.
    pub idle: fn(&mut Vm, Option<Duration>) -> Option<Duration>,
    /// For a VM that cannot wake itself: `None` if another VM may still wake it, and otherwise the
    /// listings of those that are stuck with it.
    pub confirm_deadlock: fn(&mut Vm) -> Option<Vec<String>>,
    /// Tells the host of a failure that no script can hear of.
    pub report: fn(&mut Vm, &str),
}

impl Default for Hooks {
    fn default() -> Self {
        Self {
            leave_channels: |_, _| {},
            member_ended: |_, _, _| {},
            keep_error: |_, _, _, _| Ok(Value::NIL),
            idle: |_, next_timer| next_timer,
            confirm_deadlock: |_| Some(Vec::new()),
            report: |vm, text| vm.warn(text.as_bytes(), false),
        }
    }
}
