//! The mutex with which scripts guard their own data, between tasks and between OS threads.
//!
//! 1. Each call of `lock` makes a guard, which is rooted from then until it is released.
//! 2. Waiters are served in order. A task is handed the mutex directly. An OS thread is first told
//!    to try again, which spares a switch at every unlock, and is handed it if that try fails.
//! 3. An owner that dies loses its mutexes, except those locked in a coroutine that lives on.

mod modules;
pub mod saved;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use ciranda_vm::{
    self as vm, Anchor, Call, Decision, Error, FrameForm, Native, Resumption, Status, Table, Then,
    Userdata, Vm,
};
pub(crate) use modules::release_abandoned_modules;
pub use modules::{ModuleClaim, claim_module};

use crate::wait::{self, Wait};
use crate::{Task, TaskKey, scheduler, scheduler_ref};

/// How often a blocked OS thread looks at its limits.
const LIMIT_CHECK_INTERVAL: Duration = Duration::from_millis(5);
/// An estimate of the bookkeeping for one guard outside the heap.
const GUARD_BYTES: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Task(TaskKey),
    /// An OS thread outside any task.
    Entry(u32),
}

/// Numbers the guards in the order of their making.
type Ticket = u64;

#[derive(Default)]
pub(crate) struct Mutexes {
    /// The guards that have not been released.
    guards: BTreeMap<(Owner, Ticket), Anchor>,
    next_ticket: Ticket,
    /// The metatables of mutexes and of guards.
    metatables: Option<(Anchor, Anchor)>,
    /// The mutex of each module that is being loaded.
    modules: BTreeMap<Box<[u8]>, Anchor>,
}

impl Mutexes {
    #[inline]
    pub fn is_any_locked(&self) -> bool {
        !self.guards.is_empty()
    }
}

#[derive(Default)]
struct Mutex {
    holder: Cell<Option<(Owner, Ticket)>>,
    waiters: RefCell<BTreeMap<Ticket, Waiter>>,
    /// The module whose loading it guards.
    module: Option<Box<[u8]>>,
}

struct Waiter {
    owner: Owner,
    /// The OS thread, if the waiter blocks one.
    blocked: Option<thread::Thread>,
    turn: Turn,
}

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    NotYet,
    Invited,
    /// The mutex is handed straight to this waiter.
    Owed,
}

struct Guard {
    claim: Cell<(Owner, Ticket)>,
    /// Whether `lock` has returned it.
    is_delivered: Cell<bool>,
}

// The slots of a guard.
const MUTEX: usize = 0;
const LOCKING_THREAD: usize = 1;

/// `mutex()`: makes a mutex.
pub static NEW: Native = Native::new("mutex", |call| {
    let mutex = new(call)?;
    call.ret1(mutex)
});

static MUTEX_METHODS: &[&Native] = &[
    &Native::new("lock", lock).opaque().with_form(&LOCK_FORM),
    &Native::new("try_lock", try_lock),
    &Native::new("is_locked", |call| {
        let is_locked = contents::<Mutex>(&mutex_argument(call)?).holder.get().is_some();
        call.ret1(is_locked)
    }),
];
static UNLOCK: Native = Native::new("unlock", unlock);
static GUARD_METHODS: &[&Native] = &[&UNLOCK];

const LOCK_FORM: FrameForm = FrameForm::of(&[Resumption::after_wait(
    Then::step(wait::WOKEN),
    |slots| matches!(slots, [_, guard] if guard.as_userdata().is_some_and(saved::is_guard)),
)]);

/// Gives the methods of mutexes and guards their stable names, and returns the groups of those.
pub fn register_natives(vm: &mut Vm) -> [&'static str; 2] {
    [("ciranda.task.mutex", MUTEX_METHODS), ("ciranda.task.guard", GUARD_METHODS)].map(
        |(group, methods)| {
            vm.register_natives(group, methods);
            group
        },
    )
}

fn metatable(vm: &mut Vm, name: &str, methods: &[&'static Native]) -> vm::Result<Table> {
    let (metatable, index) = (vm.table(0, 4)?, vm.table(0, methods.len())?);
    methods.iter().try_for_each(|&method| vm.raw_set_field(index, method.name(), method))?;
    let name = vm.string(name.as_bytes())?;
    vm.raw_set_field(metatable, "__index", index)?;
    vm.raw_set_field(metatable, "__name", name)?;
    vm.raw_set_field(metatable, "__metatable", name)?;
    Ok(metatable)
}

fn metatables(vm: &mut Vm) -> vm::Result<(Option<Table>, Option<Table>)> {
    let known = scheduler(vm).mutexes.metatables;
    let (mutex, guard) = match known {
        Some(anchors) => anchors,
        None => {
            let mutex = metatable(vm, "mutex", MUTEX_METHODS)?;
            let guard = metatable(vm, "mutex guard", GUARD_METHODS)?;
            vm.raw_set_field(guard, "__close", &UNLOCK)?;
            let anchors = (vm.anchor(mutex.into()), vm.anchor(guard.into()));
            *scheduler(vm).mutexes.metatables.insert(anchors)
        }
    };
    Ok((vm.anchored(mutex).as_table(), vm.anchored(guard).as_table()))
}

/// A mutex that nobody holds.
pub fn new(vm: &mut Vm) -> vm::Result<Userdata> {
    new_for(vm, None)
}

fn new_for(vm: &mut Vm, module: Option<Box<[u8]>>) -> vm::Result<Userdata> {
    let (metatable, _) = metatables(vm)?;
    let mutex = vm.userdata(Mutex { module, ..Mutex::default() }, 0)?;
    vm.set_metatable(mutex.into(), metatable);
    Ok(mutex)
}

fn argument<T: 'static>(call: &mut Call, name: &str) -> vm::Result<Userdata> {
    let userdata = call.arg(1).as_userdata().filter(|userdata| userdata.get::<T>().is_some());
    userdata.ok_or_else(|| call.type_error(1, name))
}

fn mutex_argument(call: &mut Call) -> vm::Result<Userdata> {
    argument::<Mutex>(call, "mutex")
}

fn contents<T: 'static>(userdata: &Userdata) -> &T {
    userdata.get().expect("its type has been checked")
}

fn current_owner(vm: &Vm) -> Owner {
    let entry = || Owner::Entry(scheduler_ref(vm).embedder.entry_id());
    Task::current(vm).map_or_else(entry, |task| Owner::Task(task.key()))
}

fn new_guard(vm: &mut Vm, mutex: Userdata) -> vm::Result<Userdata> {
    let (_, metatable) = metatables(vm)?;
    let claim = (current_owner(vm), scheduler(vm).mutexes.next_ticket);
    let guard = vm.userdata(Guard { claim: claim.into(), is_delivered: false.into() }, 2)?;
    vm.set_external_bytes(guard, GUARD_BYTES)?;
    vm.set_metatable(guard.into(), metatable);
    vm.set_userdata_slot(guard, MUTEX, mutex.into());
    vm.set_userdata_slot(guard, LOCKING_THREAD, vm.current_thread().into());
    let anchor = vm.anchor(guard.into());
    let mutexes = &mut scheduler(vm).mutexes;
    mutexes.next_ticket += 1;
    mutexes.guards.insert(claim, anchor);
    Ok(guard)
}

/// Gives the mutex to `guard` if it is free, and says whether `guard` has it.
fn try_take(mutex: &Mutex, guard: &Guard) -> bool {
    if mutex.holder.get().is_none() {
        mutex.holder.set(Some(guard.claim.get()));
        mutex.waiters.borrow_mut().remove(&guard.claim.get().1);
    }
    guard.is_delivered.set(mutex.holder.get() == Some(guard.claim.get()));
    guard.is_delivered.get()
}

/// `mutex:try_lock()`: a guard, or nil if the mutex is locked.
fn try_lock(call: &mut Call) -> vm::Result<Decision> {
    let mutex = mutex_argument(call)?;
    if contents::<Mutex>(&mutex).holder.get().is_some() {
        return call.ret1(vm::Value::NIL);
    }
    let guard = new_guard(call, mutex)?;
    try_take(contents(&mutex), contents(&guard));
    call.ret1(guard)
}

/// `mutex:lock()`: waits for the mutex, and returns a guard.
fn lock(call: &mut Call) -> vm::Result<Decision> {
    const GUARD_SLOT: usize = 2;
    if call.step() == 0 {
        let mutex = mutex_argument(call)?;
        match contents::<Mutex>(&mutex).holder.get() {
            Some((holder, _)) if holder == current_owner(call) => {
                return Err(Error::message(
                    "attempt to lock a mutex that the caller already holds",
                ));
            }
            Some(_) if !can_wait(call) => {
                return Err(Error::message(
                    "attempt to wait for a mutex where no task can be suspended",
                ));
            }
            _ => call.set_top(GUARD_SLOT)?,
        }
        let guard = join_queue(call, mutex)?;
        call.set_slot(GUARD_SLOT, guard.into());
    }
    let guard = call.slot(GUARD_SLOT).as_userdata().expect("`debug` cannot change the slot");
    acquire(call, guard, wait::WOKEN)?.map_or_else(|| call.ret_from(GUARD_SLOT), Ok)
}

fn can_wait(vm: &Vm) -> bool {
    vm.can_suspend() || scheduler_ref(vm).is_shared
}

fn mutex_of(guard: Userdata) -> Userdata {
    guard.slot(MUTEX).and_then(|mutex| mutex.as_userdata()).expect("set by `new_guard`")
}

/// Makes a guard, which waits for `mutex` unless that is free.
fn join_queue(call: &mut Call, mutex: Userdata) -> vm::Result<Userdata> {
    let guard = new_guard(call, mutex)?;
    call.commit();
    let (mutex, (owner, ticket)) =
        (contents::<Mutex>(&mutex), contents::<Guard>(&guard).claim.get());
    if mutex.holder.get().is_some() {
        let (blocked, turn) = match call.can_suspend() {
            true => (None, Turn::Owed),
            false => (Some(thread::current()), Turn::NotYet),
        };
        mutex.waiters.borrow_mut().insert(ticket, Waiter { owner, blocked, turn });
    }
    Ok(guard)
}

/// Waits until `guard` has its mutex. If this gives a step, the native function returns it, is
/// entered again at `woken`, and calls this again.
pub fn acquire(call: &mut Call, guard: Userdata, woken: u8) -> vm::Result<Option<Decision>> {
    let (mutex, task) = (mutex_of(guard), wait::current(call).ok());
    while !try_take(contents(&mutex), contents(&guard)) {
        if let Some(task) = task {
            return wait::suspend(call, task, Wait::Mutex(guard), Then::step(woken)).map(Some);
        }
        let ticket = contents::<Guard>(&guard).claim.get().1;
        if let Some(waiter) = contents::<Mutex>(&mutex).waiters.borrow_mut().get_mut(&ticket)
            && waiter.turn == Turn::Invited
        {
            waiter.turn = Turn::Owed;
        }
        call.unlocked(|| thread::park_timeout(LIMIT_CHECK_INTERVAL));
        release_abandoned_modules(call);
        let kill = scheduler(call).embedder.due_kill();
        if let Err(error) = kill.map_or_else(|| call.check_kill(), |kill| Err(Error::kill(kill))) {
            release(call, guard);
            return Err(error);
        }
    }
    task.inspect(|task| _ = task.wait.take());
    Ok(None)
}

/// `guard:unlock()`, and `__close`. Doing it again has no effect.
fn unlock(call: &mut Call) -> vm::Result<Decision> {
    let guard = argument::<Guard>(call, "mutex guard")?;
    release(call, guard);
    call.ret([])
}

/// Ends a guard, whether it holds the mutex or waits for it.
pub fn release(vm: &mut Vm, guard: Userdata) {
    let Some(claim) = guard.get::<Guard>().map(|guard| guard.claim.get()) else { return };
    let Some(anchor) = scheduler(vm).mutexes.guards.remove(&claim) else { return };
    vm.release(anchor);
    let mutex = mutex_of(guard);
    let Mutex { holder, waiters, module } = contents(&mutex);
    let mut waiters = waiters.borrow_mut();
    waiters.remove(&claim.1);
    holder.update(|holder| holder.filter(|&holder| holder != claim));
    if let Some(name) = module.as_ref().filter(|_| holder.get().is_none() && waiters.is_empty())
        && let Some(anchor) = scheduler(vm).mutexes.modules.remove(name)
    {
        vm.release(anchor);
    }
    let Some(mut first) = waiters.first_entry().filter(|_| holder.get().is_none()) else { return };
    match (first.get().turn, &first.get().blocked, first.get().owner) {
        (Turn::Invited, ..) => {}
        (_, Some(thread), _) => thread.unpark(),
        (_, None, Owner::Task(key)) => {
            let scheduler = scheduler(vm);
            scheduler.find(key).into_iter().for_each(|task| scheduler.wake(task));
        }
        (_, None, Owner::Entry(_)) => {}
    }
    match first.get().turn {
        Turn::Owed => holder.set(Some((first.get().owner, first.remove_entry().0))),
        _ => first.get_mut().turn = Turn::Invited,
    }
}

/// The guards of `owner` that have not been released.
fn guards_of(vm: &Vm, owner: Owner) -> impl Iterator<Item = Userdata> {
    let guards = scheduler_ref(vm).mutexes.guards.range((owner, 0)..=(owner, Ticket::MAX));
    guards.filter_map(|(_, &anchor)| vm.anchored(anchor).as_userdata())
}

/// The status of the thread that made `guard`.
fn status_of(vm: &Vm, guard: Userdata) -> Option<Status> {
    Some(vm.status(guard.slot(LOCKING_THREAD)?.as_thread()?))
}

fn owner_ended(vm: &mut Vm, owner: Owner) {
    let is_lost = |&guard: &Userdata| status_of(vm, guard) != Some(Status::Suspended);
    let guards: Vec<Userdata> = guards_of(vm, owner).filter(is_lost).collect();
    guards.into_iter().for_each(|guard| release(vm, guard));
}

#[inline]
pub(crate) fn task_ended(vm: &mut Vm, task: Task) {
    if scheduler(vm).mutexes.is_any_locked() {
        owner_ended(vm, Owner::Task(task.key()));
    }
}

/// Releases what an OS thread has locked outside any task, when its entry or its killed call ends.
pub fn entry_ended(vm: &mut Vm, entry: u32) {
    owner_ended(vm, Owner::Entry(entry));
}
