//! For Ciranda's own runtime and command, behind the feature `__internal`. Not part of this crate's
//! interface: it may change in any release, and it is sound only for callers that keep the rules of
//! [`ciranda_vm`].

use std::time::Duration;

use ciranda_stdlib as stdlib;
use ciranda_vm::{self as vm, Value as Raw, Vm};

use crate::state::State;
pub use crate::threads::mutex::NEW_MUTEX;
use crate::values::convert::Token;
pub use crate::values::convert::copying::key_text;
use crate::{Builder, Cx, Error, FromLua, IntoLua, Join, Result, Value, Variadic};

/// The VM behind `cx`.
pub fn vm(cx: &mut Cx) -> &mut Vm {
    cx.vm()
}

/// Runs `body` with a `Cx` for `vm`, which this crate must have built.
pub fn with_cx<R>(vm: &mut Vm, body: impl FnOnce(&mut Cx) -> R) -> R {
    let state = State::of(vm).clone();
    Cx::nested(vm, &state, body)
}

/// Converts to a value of the VM, which is not rooted. A safe point.
pub fn to_raw(cx: &mut Cx, value: impl IntoLua) -> Result<Raw> {
    value.into_raw(cx, Token)
}

/// Converts from a value of the VM. A safe point.
pub fn from_raw<T: FromLua>(cx: &mut Cx, raw: Raw) -> Result<T> {
    T::from_raw(raw, cx, Token)
}

/// The host's form of an error that the VM has just returned, with its tracebacks.
pub fn error_from_vm(cx: &mut Cx, error: vm::Error) -> Error {
    cx.caught(error)
}

/// The error for a native function to return. It keeps its source and traceback.
pub fn error_to_vm(cx: &mut Cx, error: Error) -> vm::Error {
    cx.raise(error)
}

/// The traceback of each thread that `error` passed through, from where it arose.
pub fn tracebacks(error: &Error) -> &[vm::Traceback] {
    error.traceback().map_or(&[], |traceback| &traceback.threads)
}

/// As [`Cx::spawn`], for the value in slot `n` and the arguments above it. They are popped.
pub fn spawn_from_slot(cx: &mut Cx, n: usize) -> Result<(Join<Variadic<Value>>, tasks::TaskKey)> {
    let (callee, last) = (cx.vm().slot(n), cx.vm().top());
    let args = (n + 1..=last).map(|slot| {
        let raw = cx.vm().slot(slot);
        from_raw::<Value>(cx, raw)
    });
    let join = args.collect::<Result<_>>().and_then(|args| cx.spawn_raw(callee, Variadic(args)));
    cx.vm().truncate(n - 1);
    join
}

/// The time on the clock that scripts see, since the VM was made.
pub fn now(vm: &Vm) -> Duration {
    State::of(vm).time.scripted()
}

/// Whether other OS threads can enter the VM.
pub fn is_shared(vm: &Vm) -> bool {
    State::of(vm).shared.get()
}

/// Changes the standard library's own options.
pub fn builder_with_host(mut builder: Builder, change: impl FnOnce(&mut stdlib::Host)) -> Builder {
    change(&mut builder.host);
    builder
}

/// The scheduler, as native functions see it.
pub mod tasks {
    use std::task::Waker;

    use ciranda_vm::{self as vm, TaskId, Value as Raw, Vm};

    use crate::Cx;
    use crate::state::State;
    use crate::tasks::runner;
    pub use crate::tasks::scheduler::{Hooks, TaskKey, TaskState};
    use crate::tasks::scheduler::{Record, Stop};

    fn read<T>(vm: &Vm, key: TaskKey, field: impl FnOnce(&Record) -> T) -> Option<T> {
        State::of(vm).scheduler.borrow().get(key).map(field)
    }

    /// Makes a task, in the current one's family, of the function and `args` arguments on top.
    /// `handle` stays rooted until it ends.
    pub fn spawn(vm: &mut Vm, args: usize, handle: Raw, lazy: bool) -> vm::Result<TaskKey> {
        let task = vm.new_task(args)?;
        let mut scheduler = State::of(vm).scheduler.borrow_mut();
        let family = scheduler.current_family(vm);
        let key = scheduler.add(task, family);
        drop(scheduler);
        set_handle(vm, key, handle);
        if !lazy {
            wake(vm, key);
        }
        Ok(key)
    }

    /// The running task.
    pub fn current(vm: &Vm) -> Option<TaskKey> {
        State::of(vm).scheduler.borrow().current(vm)
    }

    /// The value that stands for the task in scripts, or nil.
    pub fn handle(vm: &Vm, key: TaskKey) -> Raw {
        read(vm, key, |record| record.handle)
            .flatten()
            .map_or(Raw::NIL, |anchor| vm.anchored(anchor))
    }

    /// Replaces the task's handle.
    pub fn set_handle(vm: &mut Vm, key: TaskKey, handle: Raw) {
        let state = State::of(vm).clone();
        if let Some(record) = state.scheduler.borrow_mut().get_mut(key) {
            let anchor = (!handle.is_nil()).then(|| vm.anchor(handle));
            if let Some(old) = std::mem::replace(&mut record.handle, anchor) {
                vm.release(old);
            }
        }
    }

    /// The VM's name for the task.
    pub fn vm_task(vm: &Vm, key: TaskKey) -> Option<TaskId> {
        read(vm, key, |record| record.task)
    }

    /// Queues the task last, unless it is queued. A running task is queued when it suspends.
    pub fn wake(vm: &Vm, key: TaskKey) {
        State::of(vm).wake(key);
    }

    /// Wakes the task from any thread.
    pub fn waker(vm: &Vm, key: TaskKey) -> Waker {
        State::of(vm).waker(key)
    }

    /// Has the task's next run close its chain of coroutines with `error`.
    pub fn cancel(vm: &mut Vm, key: TaskKey, error: Raw) {
        let state = State::of(vm).clone();
        runner::stop(vm, &state, key, Stop::Cancel, error);
    }

    /// Where the task is in its life, or `None` once it has ended.
    pub fn state(vm: &Vm, key: TaskKey) -> Option<TaskState> {
        read(vm, key, |record| record.state)
    }

    /// Every task that has not ended.
    pub fn all(vm: &Vm) -> Vec<TaskKey> {
        State::of(vm).scheduler.borrow().keys().collect()
    }

    /// How many tasks there are, without the lazy ones that have not started.
    pub fn count(vm: &Vm) -> usize {
        State::of(vm).scheduler.borrow().started
    }

    /// Whether any of them is in the background, and not one that the host steps.
    pub fn any_in_background(vm: &Vm) -> bool {
        State::of(vm).scheduler.borrow().has_background_tasks()
    }

    /// Whether a task is ready, or may be about to be. Under a driver, only those that it can run count.
    pub fn has_ready(vm: &Vm) -> bool {
        let state = State::of(vm);
        state.scheduler.borrow().has_runnable() || state.mailbox.has_messages()
    }

    /// How many async host functions are waiting.
    pub fn host_futures(vm: &Vm) -> usize {
        State::of(vm).scheduler.borrow().host_futures
    }

    /// Whether the task waits in an async host function.
    pub fn awaits_host(vm: &Vm, key: TaskKey) -> bool {
        State::of(vm).scheduler.borrow().awaits_host(key)
    }

    /// Lets a library of tasks take part in scheduling.
    pub fn set_hooks(vm: &Vm, hooks: Hooks) {
        State::of(vm).scheduler.borrow_mut().hooks = Some(hooks);
    }

    /// Runs the tasks without preempting them, and blocks when none is ready. `check` is asked
    /// after the end of each task that the host spawned, and before blocking.
    pub fn block_until<T>(cx: &mut Cx, check: impl FnMut(&mut Cx) -> Option<T>) -> T {
        cx.block_until(check)
    }
}
