//! The start and the end of a task's life.

use std::rc::Rc;

use ciranda_vm::image::Origin;
use ciranda_vm::{self as vm, ErrorKind, Function, Kill, Result, Thread, Userdata, Value, Vm};

use crate::listing::{Line, is_scripts};
use crate::task::{CONTENTS, Flags, MAKER, NOBODY, StopReason, TaskRecord, Watcher};
use crate::wait::Wait;
use crate::{CANCELLED, Scheduler, State, Task, TaskError, cancel, mutex, scheduler, wait};

/// What a live task may hold outside the heap: its place in its family, and a timer or a ticket.
const BOOKKEEPING_BYTES: usize = 48;

/// How a task has ended.
pub enum Outcome {
    /// It returned so many results, which are in the top slots.
    Returned(usize),
    /// It raised an error.
    Failed(Rc<dyn TaskError>),
    /// A limit or an interrupt stopped it.
    Killed(Rc<dyn TaskError>),
    /// It was cancelled.
    Cancelled,
}

#[inline(always)]
pub(crate) fn new_record(
    vm: &mut Vm,
    maker: Option<Value>,
    record: impl FnOnce() -> TaskRecord,
) -> Result<Userdata> {
    let object = vm.userdata_with(MAKER + usize::from(maker.is_some()), record)?;
    object.make_opaque();
    maker.inspect(|&maker| _ = vm.set_userdata_slot(object, MAKER, maker));
    vm.set_external_bytes(object, BOOKKEEPING_BYTES).map(|()| object)
}

/// That of the script's function that is spawning a task. In a task that is inside none, such as
/// one of `task.timeout` itself, it is that task's maker.
#[inline(always)]
fn spawners_origin(vm: &Vm) -> Option<Origin> {
    let spawner = vm.callers().find(|&function| is_scripts(function));
    spawner.map(Function::origin).or_else(|| Task::current(vm).map(Task::maker))
}

#[inline(always)]
fn new_task(vm: &mut Vm, arguments: usize, is_hosts: bool, origin: Option<Line>) -> Result<Task> {
    let number = scheduler(vm).made[usize::from(is_hosts)].wrapping_add(1);
    let line = origin.map_or(0, |line| line.number);
    let maker = if is_hosts { None } else { spawners_origin(vm).and_then(Origin::to_value) };
    let maker = maker.or_else(|| vm.slot(vm.top() - arguments).as_function()?.origin().to_value());
    let object = new_record(vm, maker, || TaskRecord::new(number, is_hosts, line))?;
    let root = vm.new_task(arguments, origin.map(|line| line.source).into())?;
    vm.set_userdata_slot(object, CONTENTS, root.into());
    scheduler(vm).made[usize::from(is_hosts)] = number;
    Ok(Task(object))
}

/// Pops a function and its `arguments`, and makes a script's lazy task of them. If it fails, they
/// are still there.
#[inline]
pub fn create(vm: &mut Vm, arguments: usize) -> Result<Task> {
    new_task(vm, arguments, false, Line::of_caller(vm))
}

/// Queues a task, if it is lazy, in the family of the running one. Inside a call that has limits
/// or data of its own, it founds a family with those.
#[inline]
pub fn start(vm: &mut Vm, task: Task) {
    if task.state() != State::Lazy {
        return;
    }
    let (anchor, parent) = (vm.anchor(task.into()), Task::current(vm));
    let context = vm.call_context().cloned();
    let scheduler = scheduler(vm);
    let family = scheduler.family_with(parent, context.as_ref());
    let family = family.unwrap_or_else(|| scheduler.new_family_in(context, false));
    scheduler.add(task, anchor, family);
    if !cancel::join_cleanup(vm, task, parent) {
        self::scheduler(vm).cleanups.is_background_killed = false;
    }
}

/// As [`create`] and [`start`], for a task of the host's, which founds a family.
pub fn start_family(vm: &mut Vm, arguments: usize, is_stepped: bool) -> Result<Task> {
    let task = new_task(vm, arguments, true, None)?;
    let anchor = vm.anchor(task.into());
    let context = vm.call_context().cloned();
    let scheduler = scheduler(vm);
    let family = scheduler.new_family_in(context, is_stepped);
    scheduler.add(task, anchor, family);
    scheduler.cleanups.is_background_killed = false;
    Ok(task)
}

/// Has `callback` given the outcome of a live task of the host's. It must not panic.
pub fn on_end(task: Task, callback: impl FnOnce(&mut Vm, Outcome) + 'static) {
    task.extras(|extras| extras.on_end = Some(Box::new(callback)));
}

/// Has `wake` called when a live task ends, in place of any other. It must not panic.
pub fn wake_at_end(task: Task, wake: impl FnOnce() + 'static) {
    task.extras(|extras| extras.end_waker = Some(Box::new(wake)));
}

/// Has [`Hooks::member_ended`](crate::Hooks::member_ended) told of `group` when a live task ends.
pub fn watch(vm: &mut Vm, task: Task, group: Value) {
    let group = vm.anchor(group);
    task.extras(|extras| extras.watchers.join(Watcher::Group(group)));
}

/// Pushes the results of a script's task that is done, and returns how many they are.
#[inline]
pub fn push_results(vm: &mut Vm, task: Task) -> Result<usize> {
    if task.has(Flags::ONE_RESULT) {
        return vm.push(task.contents()).map(|()| 1);
    }
    let Some(list) = task.contents().as_userdata() else { return Ok(0) };
    vm.reserve(list.slot_count())?;
    (0..list.slot_count()).try_for_each(|index| vm.push(list.slot(index)))?;
    Ok(list.slot_count())
}

/// The value in which a script's task keeps the top `count` slots.
#[inline]
fn keep_results(vm: &mut Vm, task: Task, count: usize) -> Result<Value> {
    let first = vm.top() + 1 - count;
    if count == 1 {
        task.set(Flags::ONE_RESULT);
    }
    if count <= 1 {
        return Ok(vm.slot(first));
    }
    vm.make_room(count * size_of::<Value>())?;
    let list = vm.userdata((), count)?;
    (0..count).for_each(|index| _ = vm.set_userdata_slot(list, index, vm.slot(first + index)));
    Ok(list.into())
}

/// The outcome of a task whose last run has failed with `error`. A safe point.
#[cold]
pub(crate) fn outcome_of(vm: &mut Vm, task: Task, error: vm::Error) -> Outcome {
    let is_cancel =
        |value: Value| value.as_str().is_some_and(|text| text.as_bytes() == CANCELLED.as_bytes());
    let earlier_kill = task.extras(|extras| extras.kill_error.take());
    let earlier_kill = earlier_kill.filter(|_| !task.has(Flags::BORN_IN_CLEANUP));
    let outcome = match (error.kind(), task.stop.get(), earlier_kill) {
        (_, _, Some(error)) => Outcome::Killed(error),
        (_, Some(StopReason::CutOff | StopReason::Exit), _) => Outcome::Cancelled,
        (&ErrorKind::Value(value), Some(StopReason::Cancel), _) if is_cancel(value) => {
            Outcome::Cancelled
        }
        (kind, ..) => {
            let is_limit = matches!(kind, &ErrorKind::Killed(kill) if kill != Kill::Host);
            let error = scheduler(vm).embedder.clone().describe(vm, error);
            return if is_limit { Outcome::Killed(error) } else { Outcome::Failed(error) };
        }
    };
    vm.take_tracebacks();
    outcome
}

/// The last state of a script's task, and what it keeps. A safe point.
#[inline]
fn keep_outcome(vm: &mut Vm, task: Task, outcome: &Outcome) -> (State, Value) {
    let (error, is_kill) = match outcome {
        Outcome::Cancelled => return (State::Cancelled, Value::NIL),
        Outcome::Failed(error) => (error.clone(), false),
        Outcome::Killed(error) => (error.clone(), true),
        &Outcome::Returned(count) => match keep_results(vm, task, count) {
            Ok(results) => return (State::Done, results),
            Err(error) => (scheduler(vm).embedder.clone().describe(vm, error), false),
        },
    };
    let kept = (scheduler(vm).hooks.keep_error)(vm, task, error, is_kill);
    (State::Failed, kept.unwrap_or_default())
}

/// Ends the running task of a family, and tells all who watch it. A safe point.
///
/// Returns the outcome of a host's task that has no callback, whose results stay in the top slots.
#[inline]
pub(crate) fn end(vm: &mut Vm, task: Task, outcome: Outcome) -> Option<Outcome> {
    let is_hosts = task.number().is_none();
    let (state, contents) = match &outcome {
        _ if !is_hosts => keep_outcome(vm, task, &outcome),
        Outcome::Returned(_) => (State::Done, Value::NIL),
        Outcome::Cancelled => (State::Cancelled, Value::NIL),
        _ => (State::Failed, Value::NIL),
    };
    vm.free_task(task.root());
    vm.set_userdata_slot(task.0, CONTENTS, contents);
    task.state.set(state);
    if !matches!(task.wait(), Wait::None) {
        wait::withdraw(vm, task, false);
    }
    mutex::task_ended(vm, task);

    scheduler(vm).wake_awaiter(task);
    let mut callback = None;
    if task.has_extras() {
        while let Some(watcher) = task.extras(|extras| extras.watchers.call_next()) {
            match watcher {
                Watcher::Task(awaiter) => {
                    awaiter.wait.take();
                    scheduler(vm).wake(awaiter);
                }
                Watcher::Group(group) => {
                    (scheduler(vm).hooks.member_ended)(vm, vm.anchored(group), task);
                    vm.release(group);
                }
            }
        }
        if let Some(extras) = task.take_extras() {
            extras.end_waker.into_iter().for_each(|wake| wake());
            callback = extras.on_end;
        }
    }
    let anchor = scheduler(vm).remove(task);
    vm.release(anchor);

    if is_hosts && callback.is_none() {
        return Some(outcome);
    }
    let below = vm.top() - if let Outcome::Returned(count) = outcome { count } else { 0 };
    if let Some(callback) = callback {
        callback(vm, outcome);
    }
    vm.truncate(below);
    None
}

/// The common case of [`end`], inside the VM's run: a script's task has returned `result`, no more
/// than its awaiter cares, and the step would only run its family's next task. Returns that one.
#[inline(always)]
pub(crate) fn end_and_switch(vm: &mut Vm, result: Option<Value>) -> Option<(Userdata, Thread)> {
    let (task, fuel_used) = (Task::current(vm)?, vm.fuel_used());
    let scheduler = scheduler(vm);
    if task.has(Flags::HOSTS) || task.has_extras() || scheduler.mutexes.is_any_locked() {
        return None;
    }
    scheduler.begin_switch(
        task,
        scheduler.member(task.family.get(), task.awaiter.get()),
        fuel_used,
    )?;
    scheduler.wake_awaiter(task);
    let anchor = scheduler.remove(task);
    let next = scheduler.family(task.family.get()).pop_front();
    let next = next.expect("a switch has a task to go to");
    vm.release(anchor);
    vm.set_userdata_slot(task.0, CONTENTS, result.into());
    task.state.set(State::Done);
    task.set(if result.is_some() { Flags::ONE_RESULT } else { 0 });
    Some((next.0, next.root()))
}

impl Scheduler {
    #[inline(always)]
    fn wake_awaiter(&mut self, task: Task) {
        if let Some(awaiter) = self.member(task.family.get(), task.awaiter.replace(NOBODY)) {
            awaiter.wait.take();
            self.wake(awaiter);
        }
    }
}
