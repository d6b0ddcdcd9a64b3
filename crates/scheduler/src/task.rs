//! The record of a task.

use std::cell::Cell;
use std::ops::Deref;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use ciranda_vm::image::Origin;
use ciranda_vm::{Anchor, Kill, SavedTask, Thread, Userdata, Value, Vm};

use crate::family::FamilyId;
use crate::wait::{External, Wait};
use crate::{Outcome, TaskError, WaitQueue};

/// The record's first traced slot. It holds the root thread until the task ends, and then the
/// results or the error.
pub(crate) const CONTENTS: usize = 0;
/// The slot for [`Task::maker`]. Most tasks need none.
pub(crate) const MAKER: usize = 1;
/// No member of a family has this index.
pub(crate) const NOBODY: u32 = u32::MAX;

/// A task: a userdata that holds its record. It is a handle of the VM like any other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Task(pub(crate) Userdata);

/// Names a task from outside the VM. Once the task has ended, the key names nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TaskKey {
    pub(crate) family: FamilyId,
    pub(crate) index: u32,
    pub(crate) number: u32,
    pub(crate) is_hosts: bool,
}

/// Where a task is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It has been made, and nothing has started it.
    Lazy,
    /// It is in its family's queue.
    Ready,
    /// It is running, or has called something that is.
    Running,
    /// Its [`Wait`] says what will make it ready.
    Waiting,
    /// It has returned.
    Done,
    /// An error or a limit has ended it.
    Failed,
    /// It has been cancelled, and its cleanup is over.
    Cancelled,
}

/// Why a task is being stopped from outside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StopReason {
    Cancel,
    /// It has called `os.exit`.
    Exit,
    Kill(Kill),
    /// Its cleanup has used up its time or its fuel.
    CutOff,
}

/// The bits of [`TaskRecord::flags`].
pub(crate) enum Flags {}

impl Flags {
    /// It was woken while it ran.
    pub const WOKEN: u8 = 1;
    /// Its stop has yet to take effect.
    pub const NEWLY_STOPPED: u8 = 1 << 1;
    /// Its extras have a [`SavedTask`].
    pub const SAVED: u8 = 1 << 2;
    /// It has returned exactly one value, which is its contents. Several are in a userdata there.
    pub const ONE_RESULT: u8 = 1 << 3;
    /// A killed task's cleanup has spawned it, so it runs under that kill until it is stopped itself.
    pub const BORN_IN_CLEANUP: u8 = 1 << 4;
    /// The host has started it.
    pub const HOSTS: u8 = 1 << 5;
    /// It has been cancelled and moved ahead in its family's queue, and has not run since.
    pub const HURRIED: u8 = 1 << 6;
}

/// What every task needs. A million may be asleep, so the rest is in its extras.
pub struct TaskRecord {
    /// Counts the tasks of scripts, or those of the host, from 1. It wraps round.
    pub(crate) number: u32,
    /// The index of its first watcher, if that is a task of its own family.
    pub(crate) awaiter: Cell<u32>,
    pub(crate) wait: Cell<Wait>,
    extras: Cell<Option<Box<Extras>>>,
    pub(crate) family: Cell<FamilyId>,
    /// Its place among the members of its family.
    pub(crate) index: Cell<u32>,
    /// The line that spawned it. The chunk's name is the label of its root.
    pub(crate) spawn_line: u32,
    pub(crate) state: Cell<State>,
    pub(crate) stop: Cell<Option<StopReason>>,
    flags: Cell<u8>,
}

const _: () = assert!(size_of::<TaskRecord>() <= 48);

/// Hands the outcome of a task to the host.
pub(crate) type Callback = Box<dyn FnOnce(&mut Vm, Outcome)>;

/// Who is told when a task ends.
pub(crate) enum Watcher {
    Task(Task),
    Group(Anchor),
}

/// What a task that only sleeps or uses channels does not need. It is dropped when the task ends.
#[derive(Default)]
pub(crate) struct Extras {
    pub saved: Option<SavedTask>,
    pub watchers: WaitQueue<Watcher>,
    pub waker: Option<Waker>,
    /// The operation behind a [`Wait::External`].
    pub external: Option<Box<dyn External>>,
    pub on_end: Option<Callback>,
    /// A debugger's, which wants to hear of the task's end.
    pub end_waker: Option<Box<dyn FnOnce()>>,
    /// The fuel that it has used since it was stopped.
    pub cleanup_fuel: u64,
    /// The error of a kill whose cleanup has had to wait.
    pub kill_error: Option<Rc<dyn TaskError>>,
    /// The real time at which the cleanup after a kill is cut off, once that has waited or spawned.
    pub cleanup_deadline: Option<Duration>,
}

impl TaskRecord {
    #[inline(always)]
    pub(crate) fn new(number: u32, is_hosts: bool, spawn_line: u32) -> Self {
        Self {
            number,
            awaiter: Cell::new(NOBODY),
            wait: Cell::default(),
            extras: Cell::default(),
            family: Cell::new(FamilyId(0)),
            index: Cell::new(0),
            spawn_line,
            state: Cell::new(State::Lazy),
            stop: Cell::new(None),
            flags: Cell::new(if is_hosts { Flags::HOSTS } else { 0 }),
        }
    }

    /// Where the task is in its life.
    #[inline]
    pub fn state(&self) -> State {
        self.state.get()
    }

    /// Whether it has started and not yet ended.
    #[inline]
    pub fn is_live(&self) -> bool {
        matches!(self.state(), State::Ready | State::Running | State::Waiting)
    }

    /// The number by which listings name it, unless the host has started it.
    #[inline]
    pub fn number(&self) -> Option<u64> {
        (!self.has(Flags::HOSTS)).then_some(self.number.into())
    }

    /// What it waits for, or has been woken from and has yet to act on.
    #[inline]
    pub fn wait(&self) -> Wait {
        self.wait.get()
    }

    /// Whether it has been asked to end, and has not yet begun to.
    #[inline]
    pub fn is_about_to_stop(&self) -> bool {
        self.has(Flags::NEWLY_STOPPED)
    }

    /// The key of a live task.
    #[inline]
    pub fn key(&self) -> TaskKey {
        TaskKey {
            family: self.family.get(),
            index: self.index.get(),
            number: self.number,
            is_hosts: self.has(Flags::HOSTS),
        }
    }

    #[inline]
    pub(crate) fn has(&self, flag: u8) -> bool {
        self.flags.get() & flag != 0
    }

    #[inline]
    pub(crate) fn set(&self, flag: u8) {
        self.flags.update(|flags| flags | flag);
    }

    /// Clears a flag, and returns whether it was set.
    #[inline]
    pub(crate) fn take(&self, flag: u8) -> bool {
        self.flags.replace(self.flags.get() & !flag) & flag != 0
    }

    /// Uses the extras, which are made if need be. `body` must not reach them again.
    #[inline]
    pub(crate) fn extras<R>(&self, body: impl FnOnce(&mut Extras) -> R) -> R {
        let mut extras = self.extras.take().unwrap_or_default();
        let result = body(&mut extras);
        self.extras.set(Some(extras));
        result
    }

    #[inline]
    pub(crate) fn has_extras(&self) -> bool {
        let extras = self.extras.take();
        let has_extras = extras.is_some();
        self.extras.set(extras);
        has_extras
    }

    #[inline]
    pub(crate) fn take_extras(&self) -> Option<Box<Extras>> {
        self.extras.take()
    }
}

impl Task {
    /// The task that `value` is, if it is one.
    #[inline]
    pub fn from_value(value: Value) -> Option<Self> {
        value.as_userdata().filter(|object| object.get::<TaskRecord>().is_some()).map(Self)
    }

    /// The task that runs.
    #[inline]
    pub fn current(vm: &Vm) -> Option<Self> {
        vm.current_task().map(Self)
    }

    /// What [`Hooks::keep_error`](crate::Hooks::keep_error) made for a task that has failed.
    #[inline]
    pub fn contents(self) -> Value {
        self.0.slot(CONTENTS).unwrap_or_default()
    }

    /// The origin of the code that has spawned it, or else of its function.
    pub fn maker(self) -> Origin {
        Origin::from_value(self.0.slot(MAKER))
    }

    /// The root thread of a task that has not ended.
    #[inline]
    pub fn root(self) -> Thread {
        self.contents().as_thread().expect("a task has its root until it ends")
    }

    /// The innermost thread of a task that has not ended.
    pub fn leaf(self, vm: &Vm) -> Thread {
        if Self::current(vm) == Some(self) {
            return vm.current_thread();
        }
        let saved = || self.extras(|extras| extras.saved.as_ref().map(|saved| saved.leaf(vm)));
        self.has(Flags::SAVED).then(saved).flatten().unwrap_or_else(|| self.root())
    }
}

impl Deref for Task {
    type Target = TaskRecord;

    #[inline(always)]
    fn deref(&self) -> &TaskRecord {
        self.0.get().expect("a task's userdata holds its record")
    }
}

impl From<Task> for Value {
    #[inline]
    fn from(task: Task) -> Self {
        task.0.into()
    }
}
