//! The scheduler's state: which tasks exist, and which run next. Nothing here runs Lua code.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use ciranda_vm::{Anchor, Vm};
use slab::Slab;

use crate::cancel::{self, Cleanups};
use crate::clock::Clock;
use crate::family::{Family, FamilyId};
use crate::mutex::Mutexes;
use crate::shutdown::Exit;
use crate::task::Flags;
use crate::wait::PendingWaits;
use crate::{Embedder, Hooks, Inbox, State, Task, TaskError, TaskKey};

/// The scheduler of one VM.
pub struct Scheduler {
    /// Whether a busy family in the background takes turns with the others. If not, it runs until
    /// it waits, however often it is preempted.
    pub interleaves: bool,
    /// Whether other OS threads can enter the VM.
    pub is_shared: bool,
    /// How long the `__close` handlers of a killed task, or of a closing VM, may wait.
    pub cleanup_timeout: Duration,
    /// What listings call a task that the host has started.
    pub host_task_name: &'static str,
    /// The part of `ciranda.task`.
    pub hooks: Hooks,
    /// The waits that something outside the VM may end.
    pub pending: PendingWaits,
    /// The error of the latest kill that has struck a task.
    pub last_kill: Option<Rc<dyn TaskError>>,

    pub(crate) embedder: Rc<dyn Embedder>,
    pub(crate) inbox: Arc<Inbox>,
    pub(crate) families: Slab<Family>,
    /// The background's families that have a ready task.
    background: VecDeque<FamilyId>,
    /// The family of the tasks that scripts spawn outside any task.
    strays: Option<FamilyId>,
    live: usize,
    /// The live tasks of stepped families.
    stepped: usize,
    /// The stepped families that have a ready task.
    stepped_ready: usize,
    /// Whether a driver, and not a host's own step, ran tasks last. It keeps the host from stepping.
    pub(crate) is_driven: bool,
    /// How many tasks scripts have made, and how many the host has.
    pub(crate) made: [u32; 2],
    pub(crate) clock: Clock,
    /// The real time at which each family that has a deadline of its own is killed.
    pub(crate) family_deadlines: BTreeSet<(Duration, FamilyId)>,
    pub(crate) cleanups: Cleanups,
    pub(crate) mutexes: Mutexes,
    pub(crate) exit: Option<Exit>,
}

/// Gives a new VM its scheduler.
pub fn install(vm: &mut Vm, embedder: Rc<dyn Embedder>, inbox: Arc<Inbox>) {
    vm.set_supervisor(cancel::supervise);
    vm.set_data(Scheduler {
        interleaves: false,
        is_shared: false,
        cleanup_timeout: cancel::CLEANUP_TIMEOUT,
        host_task_name: "main task",
        hooks: Hooks::default(),
        pending: PendingWaits::default(),
        last_kill: None,
        embedder,
        inbox,
        families: Slab::new(),
        background: VecDeque::new(),
        strays: None,
        live: 0,
        stepped: 0,
        stepped_ready: 0,
        is_driven: false,
        made: [0; 2],
        clock: Clock::default(),
        family_deadlines: BTreeSet::new(),
        cleanups: Cleanups::default(),
        mutexes: Mutexes::default(),
        exit: None,
    });
}

/// Whether `vm` has a scheduler. One that has none has no tasks.
pub fn is_installed(vm: &Vm) -> bool {
    vm.data::<Scheduler>().is_some()
}

/// The scheduler of `vm`.
#[inline]
pub fn scheduler(vm: &mut Vm) -> &mut Scheduler {
    vm.data_mut().expect("the scheduler is installed before any Lua code runs")
}

/// As [`scheduler`], to read.
#[inline]
pub fn scheduler_ref(vm: &Vm) -> &Scheduler {
    vm.data().expect("the scheduler is installed before any Lua code runs")
}

impl Scheduler {
    /// The clocks and limits of the VM.
    pub fn embedder(&self) -> &dyn Embedder {
        &*self.embedder
    }

    /// How other threads reach the scheduler.
    pub fn inbox(&self) -> &Arc<Inbox> {
        &self.inbox
    }

    /// How many tasks have started and not ended.
    pub fn live_tasks(&self) -> usize {
        self.live
    }

    /// Whether any live task is in the background.
    pub fn has_background_tasks(&self) -> bool {
        self.live > self.stepped
    }

    /// Whether the background has tasks, and a kill has struck them all.
    pub fn is_cleaning_up_after_kill(&self) -> bool {
        self.has_background_tasks() && self.cleanups.is_background_killed
    }

    /// Whether a task is ready, or may be about to be. Under a driver, only those that it can run
    /// count.
    pub fn has_ready(&self) -> bool {
        self.has_background_work()
            || !self.is_driven && self.stepped_ready > 0
            || self.inbox.has_messages()
    }

    /// The task that `key` names, if it is live.
    #[inline(always)]
    pub fn find(&self, key: TaskKey) -> Option<Task> {
        self.member(key.family, key.index).filter(|task| task.key() == key)
    }

    /// The live tasks, in no particular order.
    pub fn tasks(&self) -> impl Iterator<Item = Task> {
        self.families.iter().flat_map(|(_, family)| family.tasks())
    }

    /// Makes a waiting task ready. A running one is queued when it next waits.
    ///
    /// Whoever ends a wait for a timer or a task takes that out of the record first. So no other
    /// wake, as from a queue that a forged save has put the task in, leaves it registered there.
    #[inline(always)]
    pub fn wake(&mut self, task: Task) {
        match task.state() {
            State::Waiting if !task.wait().ends_only_once() => self.enqueue(task),
            State::Running => task.set(Flags::WOKEN),
            _ => {}
        }
    }

    /// Has a task, if it is ready, run before the others of its family that are not cleaning up.
    pub fn hurry(&mut self, task: Task) {
        if task.state() == State::Ready {
            self.family(task.family.get()).hurry(task);
        }
    }

    #[inline(always)]
    pub(crate) fn member(&self, family: FamilyId, index: u32) -> Option<Task> {
        self.families.get(family.0 as usize)?.get(index)
    }

    #[inline(always)]
    pub(crate) fn family(&mut self, id: FamilyId) -> &mut Family {
        self.families.get_mut(id.0 as usize).expect("a family lasts as long as its tasks")
    }

    #[inline(always)]
    pub(crate) fn has_background_work(&self) -> bool {
        !self.background.is_empty()
    }

    /// Whether a task in the background is half-way through work that nothing may come between.
    pub(crate) fn is_background_preempted(&self, except: FamilyId) -> bool {
        let first = self.background.front().filter(|&&id| id != except && !self.interleaves);
        first.is_some_and(|id| self.families[id.0 as usize].turn.is_preempted)
    }

    pub(crate) fn new_family(&mut self, is_stepped: bool) -> FamilyId {
        FamilyId(self.families.insert(Family::new(is_stepped)) as u32)
    }

    pub(crate) fn strays(&mut self) -> FamilyId {
        let strays = self.strays.unwrap_or_else(|| self.new_family(false));
        *self.strays.insert(strays)
    }

    /// Sends a family to the background.
    pub(crate) fn stop_stepping(&mut self, id: FamilyId) {
        let family = &mut self.families[id.0 as usize];
        if std::mem::take(&mut family.is_stepped) {
            self.stepped -= family.len();
            self.stepped_ready -= usize::from(std::mem::take(&mut family.is_listed));
            self.cleanups.is_background_killed &= family.len() == 0;
            self.review(id);
        }
    }

    /// Makes a lazy task a ready member of a family.
    #[inline(always)]
    pub(crate) fn add(&mut self, task: Task, anchor: Anchor, id: FamilyId) {
        self.add_waiting(task, anchor, id);
        self.enqueue(task);
    }

    /// Makes a task a member of a family, and leaves it out of the queue.
    #[inline(always)]
    pub(crate) fn add_waiting(&mut self, task: Task, anchor: Anchor, id: FamilyId) {
        let family = self.family(id);
        task.family.set(id);
        task.index.set(family.add(task, anchor));
        self.stepped += usize::from(family.is_stepped);
        self.live += 1;
    }

    /// Takes out a running task that has ended, and returns its anchor.
    #[inline(always)]
    pub(crate) fn remove(&mut self, task: Task) -> Anchor {
        let family = self.family(task.family.get());
        let anchor = family.remove(task.index.get());
        self.stepped -= usize::from(family.is_stepped);
        self.live -= 1;
        anchor
    }

    #[inline(always)]
    pub(crate) fn enqueue(&mut self, task: Task) {
        let id = task.family.get();
        let family = self.family(id);
        family.push_back(task);
        if !family.is_running {
            self.review(id);
        }
    }

    /// Lists a family that has work, or frees one that is over. It must not be running.
    fn review(&mut self, id: FamilyId) {
        let family = &mut self.families[id.0 as usize];
        if family.is_running || family.is_listed {
            return;
        }
        if !family.has_ready() {
            if family.len() == 0
                && self.strays != Some(id)
                && let Some(context) = self.families.remove(id.0 as usize).context
            {
                self.drop_context(id, context);
            }
            return;
        }
        family.is_listed = true;
        if family.is_stepped {
            self.stepped_ready += 1;
        } else if family.turn.is_preempted && !self.interleaves {
            self.background.push_front(id);
        } else {
            self.background.push_back(id);
        }
        self.wake_other_drivers();
    }

    /// In a shared universe, a driver on another thread may be waiting for what has just happened.
    #[inline(always)]
    pub(crate) fn wake_other_drivers(&self) {
        if self.is_shared {
            self.embedder.contain_panic(&mut || self.inbox.wake_drivers());
        }
    }

    /// Marks a family, and its first ready task, as running.
    pub(crate) fn begin_turn(&mut self, id: FamilyId) -> Option<Task> {
        let family = self.families.get_mut(id.0 as usize).filter(|family| !family.is_running)?;
        let task = family.pop_front()?;
        family.is_running = true;
        if family.is_stepped {
            self.stepped_ready -= usize::from(std::mem::take(&mut family.is_listed));
        }
        Some(task)
    }

    /// As [`Scheduler::begin_turn`], for the next family of the background.
    pub(crate) fn begin_background_turn(&mut self) -> Option<Task> {
        while let Some(id) = self.background.pop_front() {
            self.family(id).is_listed = false;
            if let Some(task) = self.begin_turn(id) {
                return Some(task);
            }
            self.review(id);
        }
        None
    }

    #[inline(always)]
    pub(crate) fn end_turn(&mut self, id: FamilyId) {
        self.family(id).is_running = false;
        self.review(id);
        self.wake_other_drivers();
    }
}
