//! What a parked task waits for.
//!
//! 1. A native function [`park`]s with a [`Wait`], which its task's object keeps. When the function
//!    is entered again it [`take`]s the wait back, and must check its condition: wakes may be spurious.
//! 2. A task may never come back to that function. Then [`withdraw`] takes it out of every queue.
//! 3. So nothing is handed to a task while it is parked, and cancelling it loses nothing.

use std::any::Any;

use ciranda::internal::tasks::{self, TaskKey};
use ciranda_vm::{Call, Error, Result, Step, Userdata, Vm};

use crate::channel::{Claim, Selection};
use crate::clock::Timer;
use crate::state::state;
use crate::task::object::{self, task_of};

/// The step at which a native function is entered after it has parked.
pub(crate) const WOKEN: u8 = 1;

pub(crate) const CANNOT_WAIT: &str =
    "attempt to wait outside a task, or in a finaliser, a hook or a host's call";

#[derive(Default)]
pub(crate) enum Wait {
    #[default]
    Nothing,
    Timer(Timer),
    /// A key of `State::awaiters`.
    Task((TaskKey, u64)),
    Channel(Claim),
    Select(Box<Selection>),
    Outside(Box<dyn Outside>),
}

/// A wait that another thread ends. Dropping it withdraws it.
pub(crate) trait Outside: Any {
    /// Completes "task 7 waits ...".
    fn describe(&self) -> &'static str;

    fn is_for_worker(&self) -> bool {
        false
    }

    /// Passes a cancellation on, if the task is to end only when the other thread has.
    fn forward_cancel(&self) -> bool {
        false
    }
}

/// How many tasks have an [`Outside`] wait.
#[derive(Default)]
pub(crate) struct OutsideWaits {
    pub for_io: usize,
    pub for_workers: usize,
}

impl OutsideWaits {
    fn like(&mut self, wait: &dyn Outside) -> &mut usize {
        if wait.is_for_worker() { &mut self.for_workers } else { &mut self.for_io }
    }
}

impl Wait {
    /// Completes "task 7 waits ...".
    pub fn describe(&self) -> Option<&'static str> {
        Some(match self {
            Wait::Nothing => return None,
            Wait::Timer(_) => "for a timer",
            Wait::Task(_) => "for a task",
            Wait::Channel(claim) => claim.describe(),
            Wait::Select(_) => "in a select",
            Wait::Outside(outside) => outside.describe(),
        })
    }

    fn is_on_shared_channel(&self) -> bool {
        match self {
            Wait::Channel(claim) => claim.is_shared(),
            Wait::Select(selection) => selection.claims().any(Claim::is_shared),
            _ => false,
        }
    }

    pub fn into_outside<T: Outside>(self) -> Option<Box<T>> {
        let Wait::Outside(outside) = self else { return None };
        (outside as Box<dyn Any>).downcast().ok()
    }

    /// Leaves every queue that the wait stands in.
    pub fn end(self, vm: &mut Vm) {
        match self {
            Wait::Nothing | Wait::Outside(_) => {}
            Wait::Timer(timer) => state(vm).clock.cancel(timer),
            Wait::Task(place) => drop(state(vm).awaiters.remove(&place)),
            Wait::Channel(claim) => claim.withdraw(vm),
            Wait::Select(selection) => selection.withdraw(vm),
        }
    }
}

/// The running task, which is known to be able to wait.
#[derive(Clone, Copy)]
pub(crate) struct Waiter {
    pub key: TaskKey,
    object: Userdata,
}

/// The running task, or an error if it cannot wait here.
#[inline]
pub(crate) fn current_key(vm: &Vm) -> Result<TaskKey> {
    tasks::current(vm).filter(|_| vm.can_suspend()).ok_or_else(|| Error::message(CANNOT_WAIT))
}

#[inline]
pub(crate) fn current(vm: &mut Vm) -> Result<Waiter> {
    let key = current_key(vm)?;
    let object = match tasks::handle(vm, key).as_userdata() {
        Some(object) => object,
        None => object::adopt(vm, key)?,
    };
    Ok(Waiter { key, object })
}

#[inline]
fn replace(vm: &mut Vm, object: Userdata, wait: Wait) -> Wait {
    if let Wait::Outside(outside) = &wait {
        *state(vm).outside_waits.like(&**outside) += 1;
    }
    let old = task_of(&object).wait.replace(wait);
    if let Wait::Outside(outside) = &old {
        *state(vm).outside_waits.like(&**outside) -= 1;
    }
    old
}

/// Records what a task waits for, and ends any wait that it was torn from.
#[inline]
pub(crate) fn begin(vm: &mut Vm, object: Userdata, wait: Wait) {
    replace(vm, object, wait).end(vm);
}

pub(crate) fn withdraw(vm: &mut Vm, object: Userdata) {
    begin(vm, object, Wait::Nothing);
}

/// Parks the running task. The native function is entered again at [`WOKEN`].
#[inline]
pub(crate) fn park(call: &mut Call, waiter: Waiter, wait: Wait) -> Result<Step> {
    begin(call, waiter.object, wait);
    call.suspend(WOKEN)
}

/// The wait with which the running native function parked, if it has.
#[inline]
pub(crate) fn take(call: &mut Call) -> Wait {
    if call.step() == 0 { Wait::Nothing } else { take_current(call) }
}

/// The wait that is recorded for the running task.
#[inline]
pub(crate) fn take_current(vm: &mut Vm) -> Wait {
    let object = tasks::current(vm).and_then(|key| tasks::handle(vm, key).as_userdata());
    object.map_or(Wait::Nothing, |object| replace(vm, object, Wait::Nothing))
}

/// Sends the running task to the back of the queue. The native function is entered again at [`WOKEN`].
#[inline]
pub(crate) fn give_way(call: &mut Call) -> Result<Step> {
    let key = current_key(call)?;
    tasks::wake(call, key);
    call.suspend(WOKEN)
}

/// Whether any task waits on a channel that has reached another VM.
pub(crate) fn any_on_shared_channel(vm: &Vm) -> bool {
    let mut objects =
        tasks::all(vm).into_iter().filter_map(|key| tasks::handle(vm, key).as_userdata());
    objects.any(|object| inspect(object, Wait::is_on_shared_channel))
}

/// Looks at the wait of any task.
pub(crate) fn inspect<R>(object: Userdata, look: impl FnOnce(&Wait) -> R) -> R {
    let cell = &task_of(&object).wait;
    let wait = cell.take();
    let seen = look(&wait);
    cell.set(wait);
    seen
}
