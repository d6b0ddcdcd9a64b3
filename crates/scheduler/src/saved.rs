//! Tasks as plain data, for saves.
//!
//! A new task is made in three stages: [`blank`], [`fill`] and [`admit`]. Only the last changes the
//! scheduler. It gives a task no wait but its timer: the objects that it waits on add the others.

use std::collections::HashMap;

use ciranda_vm::{Result, SavedTask, Table, Thread, Value, Vm};

use crate::lifecycle::new_record;
use crate::task::{CONTENTS, Flags, NOBODY, StopReason, TaskRecord, Watcher};
use crate::wait::Wait;
use crate::{State, Task, TimerId, now, scheduler, scheduler_ref};

/// How far the cancelling of a task has got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cancelling {
    /// Nothing has cancelled it.
    No,
    /// Its cleanup starts when it next runs.
    Asked,
    /// Its `__close` handlers are running.
    CleaningUp,
}

/// A task, apart from its values.
#[derive(Clone, Copy)]
pub struct TaskImage {
    /// Where it is in its life. It is not running.
    pub state: State,
    /// Whether it is being cancelled.
    pub cancelling: Cancelling,
    /// Whether the host steps it, as the founder of a family.
    pub is_hosts: bool,
    /// Whether its [maker](Task::maker) uses saves.
    pub consents: bool,
    /// The line that has spawned it.
    pub spawn_line: u32,
    /// Its place among the tasks that are ready. Lower is earlier.
    pub rank: u64,
    /// The nanoseconds until its timer fires, and the timer's place among those due with it.
    pub timer: Option<(u64, u64)>,
}

/// Where each task stands in the scheduler's queues, at one moment.
pub struct Queues {
    ready: HashMap<Task, u64>,
    due: HashMap<TimerId, u64>,
    now: u64,
}

impl Queues {
    /// As they are now.
    pub fn of(vm: &mut Vm) -> Self {
        let scheduler = scheduler_ref(vm);
        let ready = scheduler.families.iter().flat_map(|(_, family)| family.ready()).zip(0..);
        let queues =
            Self { ready: ready.collect(), due: scheduler.timers().collect(), now: now(vm) };
        vm.charge(queues.ready.len() + queues.due.len());
        queues
    }
}

/// The root thread of a task that has not ended.
pub fn root_of(task: Task) -> Option<Thread> {
    (task.is_live() || task.state() == State::Lazy).then(|| task.root())
}

/// What the tasks of one family have in common, if `task` is live.
pub fn family_of(task: Task) -> Option<u32> {
    task.is_live().then(|| task.family.get().0)
}

/// The tasks of the families of `founders`, and any that are wanted from the background, oldest first.
pub fn tasks_with(
    vm: &Vm,
    founders: impl Iterator<Item = Task>,
    is_wanted: Option<&dyn Fn(Task) -> bool>,
) -> Vec<Task> {
    let ids: std::collections::HashSet<usize> =
        founders.map(|it| it.family.get().0 as usize).collect();
    let families = scheduler_ref(vm).families.iter();
    let mut tasks = Vec::new();
    for (id, family) in families {
        if ids.contains(&id) {
            tasks.extend(family.tasks());
        } else if let Some(is_wanted) = is_wanted.filter(|_| !family.is_stepped) {
            tasks.extend(family.tasks().filter(|&task| is_wanted(task)));
        }
    }
    tasks.sort_by_key(|task| (task.number().is_some(), task.number));
    tasks
}

/// The image of `task`, or what it is that cannot be saved.
///
/// `values` gets its results or its error, or else its root, its innermost thread and the groups
/// that watch it. `awaiters` gets the tasks that await it, in order.
pub fn read(
    vm: &Vm,
    task: Task,
    queues: &Queues,
    values: &mut Vec<Value>,
    awaiters: &mut Vec<Value>,
) -> std::result::Result<TaskImage, String> {
    let state = task.state();
    let cancelling = match task.stop.get().filter(|_| task.is_live()) {
        None => Cancelling::No,
        Some(StopReason::Cancel) if task.is_about_to_stop() => Cancelling::Asked,
        Some(StopReason::Cancel) => Cancelling::CleaningUp,
        Some(_) => return Err("a task that is being killed".into()),
    };
    if let Wait::External(_) = task.wait() {
        let operation = task.extras(|extras| extras.external.as_ref().map(|it| it.description()));
        return Err(format!("a task that waits {}", operation.unwrap_or("for the host")));
    }
    match (state, task.contents().as_userdata()) {
        (State::Running, _) => return Err("the running task".into()),
        (State::Cancelled, _) => {}
        (State::Done, Some(list)) if !task.has(Flags::ONE_RESULT) => {
            values.extend((0..list.slot_count()).filter_map(|index| list.slot(index)));
        }
        (State::Done, _) if !task.has(Flags::ONE_RESULT) => {}
        (State::Done | State::Failed, _) => values.push(task.contents()),
        _ => values.extend([task.root(), task.leaf(vm)].map(Value::from)),
    }
    if task.is_live() && task.awaiter.get() != NOBODY {
        awaiters.push(scheduler_ref(vm).member(task.family.get(), task.awaiter.get()).into());
    }
    if task.is_live() && task.has_extras() {
        task.extras(|extras| {
            extras.watchers.waiters().for_each(|watcher| match *watcher {
                Watcher::Task(awaiter) => awaiters.push(awaiter.into()),
                Watcher::Group(group) => values.push(vm.anchored(group)),
            });
        });
    }
    let timer = task.wait().timer().map(|id| {
        let left = queues.due.get(&id).map_or(u64::MAX, |due| due.saturating_sub(queues.now));
        (left, id.serial())
    });
    let (rank, spawn_line) = (queues.ready.get(&task).copied().unwrap_or(0), task.spawn_line);
    let (is_hosts, consents) = (task.number().is_none(), task.maker().consents_to_saves());
    Ok(TaskImage { state, cancelling, is_hosts, consents, spawn_line, rank, timer })
}

/// A task that is being restored.
pub struct NewTask {
    /// Its record, which counts as cancelled until it is admitted.
    pub task: Task,
    /// What it is to be.
    pub image: TaskImage,
    /// Its root and its innermost thread, unless it has ended. The caller must check their chain.
    pub threads: Option<(Thread, Thread)>,
    /// The index among the new tasks of the host's task whose family it joins, if there is one.
    pub founder: Option<usize>,
    groups: Vec<Value>,
}

/// Makes the record for the new task at `index` among those of one save, which is restored into the
/// environment `home`.
pub fn blank(vm: &mut Vm, image: TaskImage, index: usize, home: Table) -> Result<NewTask> {
    let number =
        scheduler(vm).made[usize::from(image.is_hosts)].wrapping_add(index as u32).wrapping_add(1);
    let maker = vm.origin_in(Some(home), image.consents).to_value();
    let record = || TaskRecord::new(number, image.is_hosts, image.spawn_line);
    let task = Task(new_record(vm, maker, record)?);
    task.state.set(State::Cancelled);
    Ok(NewTask { task, image, threads: None, founder: None, groups: Vec::new() })
}

/// Gives a new task its untrusted `values`, and returns whether they are fit for it.
pub fn fill(vm: &mut Vm, new: &mut NewTask, values: &[Value]) -> Result<bool> {
    let contents = match (new.image.state, values) {
        (State::Cancelled | State::Done, []) => Value::NIL,
        (State::Failed, &[error]) => error,
        (State::Done, &[result]) => {
            new.task.set(Flags::ONE_RESULT);
            result
        }
        (State::Done, results) => {
            let list = vm.userdata((), results.len())?;
            results.iter().enumerate().for_each(|(at, &it)| _ = vm.set_userdata_slot(list, at, it));
            list.into()
        }
        (state @ (State::Lazy | State::Ready | State::Waiting), [root, leaf, groups @ ..]) => {
            let Some((root, leaf)) = root.as_thread().zip(leaf.as_thread()) else {
                return Ok(false);
            };
            // One that is cancelled before it starts is freed with nothing closed.
            if state == State::Lazy
                && (root != leaf || root.chain_has_pending_close() || !groups.is_empty())
            {
                return Ok(false);
            }
            (new.threads, new.groups) = (Some((root, leaf)), groups.to_vec());
            root.into()
        }
        _ => return Ok(false),
    };
    Ok(vm.set_userdata_slot(new.task.0, CONTENTS, contents))
}

/// Adds the new tasks to the scheduler: to the families of their founders, or else to the caller's.
pub fn admit(vm: &mut Vm, tasks: &[NewTask]) {
    let (parent, context) = (Task::current(vm), vm.call_context().cloned());
    let mut families = HashMap::new();
    for new in tasks {
        let (task, image) = (new.task, &new.image);
        scheduler(vm).made[usize::from(image.is_hosts)] = task.number;
        task.state.set(image.state);
        let Some((root, leaf)) = new.threads.filter(|_| task.is_live()) else { continue };
        if leaf != root {
            let saved = SavedTask::in_thread(vm, leaf);
            task.set(Flags::SAVED);
            task.extras(|extras| extras.saved = Some(saved));
        }
        task.stop.set((image.cancelling != Cancelling::No).then_some(StopReason::Cancel));
        task.set(if image.cancelling == Cancelling::Asked { Flags::NEWLY_STOPPED } else { 0 });
        let (anchor, scheduler) = (vm.anchor(task.into()), scheduler(vm));
        let family = *families.entry(new.founder).or_insert_with(|| {
            let callers =
                new.founder.is_none().then(|| scheduler.family_with(parent, context.as_ref()));
            callers
                .flatten()
                .unwrap_or_else(|| scheduler.new_family_in(context.clone(), new.founder.is_some()))
        });
        task.state.set(State::Waiting);
        scheduler.add_waiting(task, anchor, family);
        scheduler.cleanups.is_background_killed = false;
    }

    let in_state = |state| tasks.iter().filter(move |new| new.image.state == state);
    let mut ready: Vec<_> = in_state(State::Ready).collect();
    ready.sort_by_key(|new| new.image.rank);
    ready.into_iter().for_each(|new| scheduler(vm).wake(new.task));
    let sleepers = tasks.iter().filter(|new| new.task.is_live() && !new.task.is_about_to_stop());
    let mut timers: Vec<_> =
        sleepers.filter_map(|new| Some((new.image.timer?, new.task))).collect();
    timers.sort_by_key(|&(timer, _)| timer);
    let (start, scheduler) = (now(vm), scheduler(vm));
    for ((left, _), task) in timers {
        task.wait.set(Wait::Timer(scheduler.add_timer(task, start.saturating_add(left))));
    }
}

fn is_idle(task: Task) -> bool {
    task.state() == State::Waiting && matches!(task.wait(), Wait::None)
}

/// Has an admitted task tell its groups, and those of `awaiters` that are new too, when it ends.
pub fn add_watchers(vm: &mut Vm, new: &NewTask, awaiters: impl Iterator<Item = Task>) {
    let task = new.task;
    if !task.is_live() {
        return;
    }
    for awaiter in awaiters.filter(|&it| is_idle(it) && !it.is_about_to_stop()) {
        let ticket = task.extras(|extras| extras.watchers.join(Watcher::Task(awaiter)));
        awaiter.wait.set(Wait::Task(task, Some(ticket)));
    }
    new.groups.iter().for_each(|&group| crate::watch(vm, task, group));
}

/// Makes `wait` that of an admitted task. Its frame must be the one that ends such a wait.
pub fn set_wait(task: Task, wait: Wait) {
    task.wait.set(wait);
}

/// Wakes an admitted task that has been given no wait. Its function begins that again by itself.
pub fn wake_if_idle(vm: &mut Vm, task: Task) {
    if is_idle(task) {
        scheduler(vm).wake(task);
    }
}

/// Sets the tasks' clock to `now`. The timers keep the time that they have left.
pub fn set_clock(vm: &mut Vm, now: u64) {
    scheduler(vm).set_now(now);
}
