//! The scheduler's bookkeeping: which tasks exist, and which run next. It never runs Lua code.
//!
//! 1. A task that the host starts founds a *family*, and the tasks that it spawns join it.
//! 2. A family's ready tasks run first in, first out, one at a time. A preempted task goes back to
//!    the front, so within a family preemption changes nothing.
//! 3. A family is *stepped* while the host holds its founder as a [`Task`](crate::Task), and runs
//!    only in that task's steps. The others take turns in the background.
//! 4. A task ends only by running, so no queue ever holds one that is gone.

use std::collections::VecDeque;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use ciranda_vm::{Anchor, Kill, TaskId, Value as Raw, Vm};

use super::slab::Slab;
use crate::host::async_function::AsyncCall;
use crate::values::convert::multi::Slots;
use crate::{Cx, Error, Result};

/// Names a task. Once the task has ended, the key names nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TaskKey {
    index: u32,
    generation: u32,
}

impl TaskKey {
    /// The key as a number, to keep in a Lua value.
    pub fn to_bits(self) -> u64 {
        u64::from(self.generation) << 32 | u64::from(self.index)
    }

    /// The inverse of [`TaskKey::to_bits`].
    pub fn from_bits(bits: u64) -> Self {
        Self { index: bits as u32, generation: (bits >> 32) as u32 }
    }
}

/// Where a task is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskState {
    /// It starts when it is first woken.
    Lazy,
    /// It is in its family's queue.
    Ready,
    /// It is running, or has called something that is.
    Running,
    /// It waits to be woken.
    Parked,
}

/// How a library of tasks takes part in scheduling.
#[derive(Clone, Copy)]
pub struct Hooks {
    /// A task with a handle has ended, with this many results in the top slots or an error.
    pub ended: fn(&mut Cx, TaskKey, Raw, Result<usize, &Error>),
    /// Time has passed: wake the timers that are due.
    pub tick: fn(&mut Vm),
    /// Nothing is ready. Returns the time until the next timer.
    pub idle: fn(&mut Vm) -> Option<Duration>,
}

/// Why a task is being stopped from outside.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    Cancel,
    Kill(Kill),
}

/// Hands the outcome of a task to the host.
pub(crate) type Delivery = Box<dyn FnOnce(&mut Cx, Result<Slots>)>;

/// The end of a list of tasks.
const NONE: u32 = u32::MAX;

pub(crate) struct Record {
    pub task: TaskId,
    pub state: TaskState,
    pub stop: Option<Stop>,
    /// Whether it has not run since `stop` was set.
    pub is_stop_new: bool,
    pub handle: Option<Anchor>,
    pub family: FamilyId,
    woken_while_running: bool,
    next_ready: u32,
    older_sibling: u32,
    younger_sibling: u32,
    extras: Option<Box<Extras>>,
}

/// What a task that only sleeps or talks to other tasks does not need.
#[derive(Default)]
struct Extras {
    waker: Option<Waker>,
    delivery: Option<Delivery>,
    awaited: Option<Rc<AsyncCall>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FamilyId(u32);

struct Family {
    first_ready: u32,
    last_ready: u32,
    youngest: u32,
    /// Its tasks that are not lazy.
    started: u32,
    is_stepped: bool,
    is_running: bool,
    /// Whether it is in the background's queue, which may outlast its tasks.
    is_listed: bool,
}

#[derive(Default)]
pub(crate) struct Scheduler {
    tasks: Slab<Record>,
    families: Slab<Family>,
    background: VecDeque<FamilyId>,
    /// The family of tasks that were spawned outside any task.
    strays: Option<FamilyId>,
    /// More than one if a host function steps a task, or OS threads share the VM.
    running: Vec<(TaskId, TaskKey)>,
    /// The tasks that are not lazy.
    pub started: usize,
    /// Those of them that are in stepped families.
    stepped: usize,
    ready: usize,
    /// Whether a driver, and not a step, is what ran tasks last. It keeps the host from stepping.
    pub is_driven: bool,
    pub host_futures: usize,
    /// The fuel that is left for the `__close` handlers of all the tasks that are being killed.
    pub kill_grace: u64,
    pub hooks: Option<Hooks>,
}

impl Scheduler {
    pub(crate) fn get(&self, key: TaskKey) -> Option<&Record> {
        self.tasks.get(key.index, key.generation)
    }

    fn key(&self, index: u32) -> TaskKey {
        TaskKey { index, generation: self.tasks.generation(index) }
    }

    pub(crate) fn get_mut(&mut self, key: TaskKey) -> Option<&mut Record> {
        self.get(key)?;
        Some(&mut self.tasks[key.index])
    }

    pub(crate) fn current(&self, vm: &Vm) -> Option<TaskKey> {
        let current = vm.current_task()?;
        self.running.iter().rev().find(|(task, _)| *task == current).map(|&(_, key)| key)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = TaskKey> {
        self.tasks.indices().map(|index| self.key(index))
    }

    /// The tasks of a family, oldest first.
    pub(crate) fn members(&self, family: FamilyId) -> Vec<TaskKey> {
        let present = |index: u32| Some(index).filter(|&index| index != NONE);
        let youngest = present(self.families[family.0].youngest);
        let members =
            std::iter::successors(youngest, |&index| present(self.tasks[index].older_sibling));
        let mut members: Vec<_> = members.map(|index| self.key(index)).collect();
        members.reverse();
        members
    }

    pub(crate) fn is_stepped(&self, family: FamilyId) -> bool {
        self.families[family.0].is_stepped
    }

    pub(crate) fn has_background_tasks(&self) -> bool {
        self.started > self.stepped
    }

    /// Whether a task is ready that can run before a driver returns, or else at some later step.
    pub(crate) fn has_runnable(&self) -> bool {
        if self.is_driven { self.has_background_work() } else { self.ready > 0 }
    }

    pub(crate) fn has_background_work(&self) -> bool {
        !self.background.is_empty()
    }

    pub(crate) fn has_ready(&self, family: FamilyId) -> bool {
        self.families[family.0].first_ready != NONE
    }

    pub(crate) fn found_family(&mut self, is_stepped: bool) -> FamilyId {
        FamilyId(self.families.insert(Family {
            first_ready: NONE,
            last_ready: NONE,
            youngest: NONE,
            started: 0,
            is_stepped,
            is_running: false,
            is_listed: false,
        }))
    }

    /// The family that a task spawned now would join.
    pub(crate) fn current_family(&mut self, vm: &Vm) -> FamilyId {
        if let Some(parent) = self.current(vm) {
            return self.tasks[parent.index].family;
        }
        let strays = self.strays.unwrap_or_else(|| self.found_family(false));
        *self.strays.insert(strays)
    }

    /// Sends a family to the background.
    pub(crate) fn stop_stepping(&mut self, family: FamilyId) {
        if std::mem::take(&mut self.families[family.0].is_stepped) {
            self.stepped -= self.families[family.0].started as usize;
            self.review(family);
        }
    }

    /// Adds a lazy task.
    pub(crate) fn add(&mut self, task: TaskId, family: FamilyId) -> TaskKey {
        let older_sibling = self.families[family.0].youngest;
        let index = self.tasks.insert(Record {
            task,
            state: TaskState::Lazy,
            stop: None,
            is_stop_new: false,
            handle: None,
            family,
            woken_while_running: false,
            next_ready: NONE,
            older_sibling,
            younger_sibling: NONE,
            extras: None,
        });
        self.families[family.0].youngest = index;
        if older_sibling != NONE {
            self.tasks[older_sibling].younger_sibling = index;
        }
        self.key(index)
    }

    pub(crate) fn wake(&mut self, key: TaskKey) {
        let Some(record) = self.get_mut(key) else { return };
        match record.state {
            TaskState::Ready => {}
            TaskState::Running => record.woken_while_running = true,
            TaskState::Parked => self.enqueue(key.index, false),
            TaskState::Lazy => {
                let family = record.family;
                self.count_started(family, 1);
                self.enqueue(key.index, false);
            }
        }
    }

    fn count_started(&mut self, family: FamilyId, change: i8) {
        let family = &mut self.families[family.0];
        family.started = family.started.strict_add_signed(change.into());
        self.started = self.started.strict_add_signed(change.into());
        if family.is_stepped {
            self.stepped = self.stepped.strict_add_signed(change.into());
        }
    }

    fn enqueue(&mut self, index: u32, at_front: bool) {
        let record = &mut self.tasks[index];
        let id = record.family;
        let family = &mut self.families[id.0];
        record.state = TaskState::Ready;
        self.ready += 1;
        record.next_ready = if at_front { family.first_ready } else { NONE };
        if family.first_ready == NONE {
            (family.first_ready, family.last_ready) = (index, index);
        } else if at_front {
            family.first_ready = index;
        } else {
            self.tasks[std::mem::replace(&mut family.last_ready, index)].next_ready = index;
        }
        self.review(id);
    }

    /// Lists a family that has work for the background, or frees one that is over.
    fn review(&mut self, id: FamilyId) {
        let family = &mut self.families[id.0];
        if family.is_stepped || family.is_running || family.is_listed {
            return;
        }
        if family.first_ready != NONE {
            family.is_listed = true;
            self.background.push_back(id);
        } else if family.youngest == NONE && self.strays != Some(id) {
            self.families.remove(id.0);
        }
    }

    /// Marks the next task of a family as running.
    pub(crate) fn start_next(&mut self, id: FamilyId) -> Option<TaskKey> {
        let family = &mut self.families[id.0];
        let index =
            Some(family.first_ready).filter(|&index| index != NONE && !family.is_running)?;
        let key = TaskKey { index, generation: self.tasks.generation(index) };
        let record = &mut self.tasks[index];
        (family.first_ready, family.is_running) = (record.next_ready, true);
        record.state = TaskState::Running;
        self.ready -= 1;
        self.running.push((record.task, key));
        Some(key)
    }

    /// Marks the next task of the background as running.
    pub(crate) fn start_background(&mut self) -> Option<TaskKey> {
        while let Some(family) = self.background.pop_front() {
            self.families[family.0].is_listed = false;
            if let Some(key) = self.start_next(family) {
                return Some(key);
            }
            self.review(family);
        }
        None
    }

    fn leave(&mut self, key: TaskKey) -> FamilyId {
        self.running.retain(|&(_, running)| running != key);
        let family = self.tasks[key.index].family;
        self.families[family.0].is_running = false;
        family
    }

    /// A running task has been suspended or preempted.
    pub(crate) fn pause(&mut self, key: TaskKey, was_preempted: bool) {
        let family = self.leave(key);
        let record = &mut self.tasks[key.index];
        // A preempted task has not waited yet, so a wake is still owed to it.
        if was_preempted || std::mem::take(&mut record.woken_while_running) {
            self.enqueue(key.index, was_preempted);
        } else {
            record.state = TaskState::Parked;
            self.review(family);
        }
    }

    /// A running task has ended. Returns its handle and its delivery.
    pub(crate) fn remove(&mut self, key: TaskKey) -> (Option<Anchor>, Option<Delivery>) {
        let family = self.leave(key);
        let record = self.tasks.remove(key.index);
        self.count_started(family, -1);
        if record.older_sibling != NONE {
            self.tasks[record.older_sibling].younger_sibling = record.younger_sibling;
        }
        match record.younger_sibling {
            NONE => self.families[family.0].youngest = record.older_sibling,
            younger => self.tasks[younger].older_sibling = record.older_sibling,
        }
        self.review(family);
        (record.handle, record.extras.and_then(|extras| extras.delivery))
    }

    fn extras(&mut self, key: TaskKey) -> Option<&mut Extras> {
        Some(self.get_mut(key)?.extras.get_or_insert_default())
    }

    /// Where the task keeps its waker, once it has needed one.
    pub(super) fn waker_of(&mut self, key: TaskKey) -> Option<&mut Option<Waker>> {
        Some(&mut self.extras(key)?.waker)
    }

    pub(crate) fn set_delivery(&mut self, key: TaskKey, delivery: Delivery) {
        if let Some(extras) = self.extras(key) {
            extras.delivery = Some(delivery);
        }
    }

    /// Notes that the running task is about to wait for a host's future.
    pub(crate) fn await_host(&mut self, key: TaskKey, call: Rc<AsyncCall>) {
        if self.extras(key).is_some_and(|extras| extras.awaited.replace(call).is_none()) {
            self.host_futures += 1;
        }
    }

    pub(crate) fn awaits_host(&self, key: TaskKey) -> bool {
        self.get(key)
            .and_then(|record| record.extras.as_ref())
            .is_some_and(|extras| extras.awaited.is_some())
    }

    pub(crate) fn take_awaited(&mut self, key: TaskKey) -> Option<Rc<AsyncCall>> {
        let awaited = self.get_mut(key)?.extras.as_mut()?.awaited.take()?;
        self.host_futures -= 1;
        Some(awaited)
    }
}
