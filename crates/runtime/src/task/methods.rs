//! What scripts do with a task: making, awaiting and cancelling it.

use ciranda_scheduler::wait::{self, Wait};
use ciranda_scheduler::{self as scheduler, CANCELLED, State, Task};
use ciranda_vm::{Call, Decision, Error, FrameForm, Native, Result, Resumption, Then, Vm};

use super::failure;
use crate::class::{Class, text};

pub(super) static SPAWN: Native = Native::new("spawn", spawn);
pub(super) static LAZY: Native = Native::new("lazy", lazy);

static AWAIT: Native = Native::new("await", await_task)
    .opaque()
    .with_form(&FrameForm::of(&[Resumption::after_wait(Then::step(wait::WOKEN), |_| true)]));
static CANCEL: Native = Native::new("cancel", cancel);
static STATUS: Native = Native::new("status", status);
static TRACEBACK: Native = Native::new("traceback", traceback);
pub(super) static TASK: Class = Class {
    name: "task",
    methods: &[&AWAIT, &CANCEL, &STATUS, &TRACEBACK],
    metamethods: &[("__close", &CANCEL)],
};

/// The first argument, which must be a task.
#[inline]
pub(super) fn this(call: &Call) -> Result<Task> {
    Task::from_value(call.arg(1)).ok_or_else(|| call.type_error(1, TASK.name))
}

/// Pops a function and its `arguments`, and makes a lazy task of them for a script to hold.
#[inline]
pub(crate) fn create(vm: &mut Vm, arguments: usize) -> Result<Task> {
    let metatable = TASK.metatable(vm)?;
    let task = scheduler::create(vm, arguments)?;
    vm.set_metatable(task.into(), Some(metatable));
    Ok(task)
}

/// `task.spawn(f, ...)`
fn spawn(call: &mut Call) -> Result<Decision> {
    call.arg_function(1)?;
    let arguments = call.top() - 1;
    let task = create(call, arguments)?;
    scheduler::start(call, task);
    call.ret1(task)
}

/// `task.lazy(f, ...)`
fn lazy(call: &mut Call) -> Result<Decision> {
    call.arg_function(1)?;
    let arguments = call.top() - 1;
    let task = create(call, arguments)?;
    call.ret1(task)
}

/// `t:await()`
fn await_task(call: &mut Call) -> Result<Decision> {
    let task = this(call)?;
    match task.state() {
        State::Done => {
            let count = scheduler::push_results(call, task)?;
            call.ret_last(count)
        }
        State::Failed => Err(failure::raise(call, task)),
        State::Cancelled => Err(Error::plain(CANCELLED)),
        _ => {
            scheduler::start(call, task);
            let awaiter = wait::current(call)?;
            if awaiter == task {
                return Err(Error::message("a task cannot await itself"));
            }
            wait::for_task(call, awaiter, task)
        }
    }
}

/// `t:cancel()`
fn cancel(call: &mut Call) -> Result<Decision> {
    let task = this(call)?;
    let was_unfinished = task.state() == State::Lazy || task.is_live();
    scheduler::cancel(call, task);
    if task.is_about_to_stop() && wait::current(call).is_ok_and(|current| current == task) {
        return wait::suspend(call, task, Wait::None, Then::RETURN);
    }
    call.ret1(was_unfinished)
}

/// `t:status()`
fn status(call: &mut Call) -> Result<Decision> {
    let status = match this(call)?.state() {
        State::Lazy => "lazy",
        State::Ready | State::Running | State::Waiting => "pending",
        State::Done => "done",
        State::Failed => "failed",
        State::Cancelled => "cancelled",
    };
    let status = text(call, status)?;
    call.ret1(status)
}

/// `t:traceback()`
fn traceback(call: &mut Call) -> Result<Decision> {
    let traceback = failure::traceback(this(call)?);
    let traceback = traceback.map(|traceback| text(call, &traceback)).transpose()?;
    call.ret1(traceback)
}
