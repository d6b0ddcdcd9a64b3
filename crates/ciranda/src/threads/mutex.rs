//! The mutex with which scripts guard their own data, between tasks and between OS threads.
//!
//! 1. Each call of `lock` makes a guard, which is rooted from then until it is released.
//! 2. Waiters are served in order. A task is handed the mutex directly. An OS thread is first told
//!    to try again, which spares a switch at every unlock, and is handed it if that try fails.
//! 3. An owner that dies loses its mutexes, except those locked in a coroutine that lives on.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use ciranda_vm::{self as vm, Anchor, Call, Error, Native, Status, Step, Table, Userdata, Vm};

use crate::state::{EntryId, State};
use crate::tasks::scheduler::TaskKey;
use crate::{Cx, Result, UserData};

/// How often a blocked OS thread looks at its limits.
const LIMIT_CHECK_INTERVAL: Duration = Duration::from_millis(5);
/// An estimate of the bookkeeping for one guard outside the heap.
const GUARD_BYTES: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Owner {
    Task(TaskKey),
    Entry(EntryId),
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
}

#[derive(Default)]
struct Mutex {
    holder: Cell<Option<(Owner, Ticket)>>,
    waiters: RefCell<BTreeMap<Ticket, Waiter>>,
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
    claim: (Owner, Ticket),
    /// Whether `lock` has returned it.
    is_delivered: Cell<bool>,
}

// The slots of a guard.
const MUTEX: usize = 0;
const LOCKING_THREAD: usize = 1;

/// `mutex()`: makes a mutex.
pub static NEW_MUTEX: Native = Native::new("mutex", |call| {
    let mutex = new_mutex(call)?;
    call.ret1(mutex)
});

static MUTEX_METHODS: &[&Native] = &[
    &Native::new("lock", lock).opaque(),
    &Native::new("try_lock", try_lock),
    &Native::new("is_locked", |call| {
        let is_locked = contents::<Mutex>(&mutex_argument(call)?).holder.get().is_some();
        call.ret1(is_locked)
    }),
];
static UNLOCK: Native = Native::new("unlock", unlock);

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
    let known = State::of(vm).mutexes.borrow().metatables;
    let (mutex, guard) = match known {
        Some(anchors) => anchors,
        None => {
            let mutex = metatable(vm, "mutex", MUTEX_METHODS)?;
            let guard = metatable(vm, "mutex guard", &[&UNLOCK])?;
            vm.raw_set_field(guard, "__close", &UNLOCK)?;
            let anchors = (vm.anchor(mutex.into()), vm.anchor(guard.into()));
            *State::of(vm).mutexes.borrow_mut().metatables.insert(anchors)
        }
    };
    Ok((vm.anchored(mutex).as_table(), vm.anchored(guard).as_table()))
}

fn new_mutex(vm: &mut Vm) -> vm::Result<Userdata> {
    let (metatable, _) = metatables(vm)?;
    let mutex = vm.userdata(Mutex::default(), 0)?;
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
    let state = State::of(vm);
    state.scheduler.borrow().current(vm).map_or(Owner::Entry(state.entry_id.get()), Owner::Task)
}

fn new_guard(vm: &mut Vm, mutex: Userdata) -> vm::Result<Userdata> {
    let (_, metatable) = metatables(vm)?;
    let claim = (current_owner(vm), State::of(vm).mutexes.borrow().next_ticket);
    let guard = vm.userdata(Guard { claim, is_delivered: false.into() }, 2)?;
    vm.set_external_bytes(guard, GUARD_BYTES)?;
    vm.set_metatable(guard.into(), metatable);
    vm.set_userdata_slot(guard, MUTEX, mutex.into());
    vm.set_userdata_slot(guard, LOCKING_THREAD, vm.current_thread().into());
    let anchor = vm.anchor(guard.into());
    let mut mutexes = State::of(vm).mutexes.borrow_mut();
    mutexes.next_ticket += 1;
    mutexes.guards.insert(claim, anchor);
    Ok(guard)
}

/// Gives the mutex to `guard` if it is free, and says whether `guard` has it.
fn try_take(mutex: &Mutex, guard: &Guard) -> bool {
    if mutex.holder.get().is_none() {
        mutex.holder.set(Some(guard.claim));
        mutex.waiters.borrow_mut().remove(&guard.claim.1);
    }
    guard.is_delivered.set(mutex.holder.get() == Some(guard.claim));
    guard.is_delivered.get()
}

/// `mutex:try_lock()`: a guard, or nil if the mutex is locked.
fn try_lock(call: &mut Call) -> vm::Result<Step> {
    let mutex = mutex_argument(call)?;
    if contents::<Mutex>(&mutex).holder.get().is_some() {
        return call.ret1(vm::Value::NIL);
    }
    let guard = new_guard(call, mutex)?;
    try_take(contents(&mutex), contents(&guard));
    call.ret1(guard)
}

/// `mutex:lock()`: waits for the mutex, and returns a guard.
fn lock(call: &mut Call) -> vm::Result<Step> {
    const WOKEN: u8 = 1;
    let mutex = mutex_argument(call)?;
    let guard = match call.state() {
        Some(guard) => {
            guard.slot(0).and_then(|guard| guard.as_userdata()).expect("set by `join_queue`")
        }
        None => join_queue(call, mutex)?,
    };
    while !try_take(contents(&mutex), contents(&guard)) {
        if call.can_suspend() {
            return call.suspend(WOKEN);
        }
        let ticket = contents::<Guard>(&guard).claim.1;
        if let Some(waiter) = contents::<Mutex>(&mutex).waiters.borrow_mut().get_mut(&ticket)
            && waiter.turn == Turn::Invited
        {
            waiter.turn = Turn::Owed;
        }
        call.unlocked(|| thread::park_timeout(LIMIT_CHECK_INTERVAL));
        if let Some(kill) = State::of(call).due_kill() {
            release(call, guard);
            return Err(Error::kill(kill));
        }
    }
    call.ret1(guard)
}

/// Makes a guard, which waits for `mutex` unless that is free.
fn join_queue(call: &mut Call, mutex: Userdata) -> vm::Result<Userdata> {
    let Some((holder, _)) = contents::<Mutex>(&mutex).holder.get() else {
        return new_guard(call, mutex);
    };
    let (owner, can_suspend) = (current_owner(call), call.can_suspend());
    if holder == owner {
        return Err(Error::message("attempt to lock a mutex that the caller already holds"));
    } else if !can_suspend && !State::of(call).shared.get() {
        return Err(Error::message("attempt to wait for a mutex where no task can be suspended"));
    }
    let state = call.set_state((), 1)?;
    let guard = new_guard(call, mutex)?;
    call.commit();
    call.set_userdata_slot(state, 0, guard.into());
    let (blocked, turn) =
        if can_suspend { (None, Turn::Owed) } else { (Some(thread::current()), Turn::NotYet) };
    let ticket = contents::<Guard>(&guard).claim.1;
    contents::<Mutex>(&mutex).waiters.borrow_mut().insert(ticket, Waiter { owner, blocked, turn });
    Ok(guard)
}

/// `guard:unlock()`, and `__close`. Doing it again has no effect.
fn unlock(call: &mut Call) -> vm::Result<Step> {
    let guard = argument::<Guard>(call, "mutex guard")?;
    release(call, guard);
    call.ret([])
}

/// Ends a guard, whether it holds the mutex or waits for it.
fn release(vm: &mut Vm, guard: Userdata) {
    let claim = contents::<Guard>(&guard).claim;
    let Some(anchor) = State::of(vm).mutexes.borrow_mut().guards.remove(&claim) else { return };
    vm.release(anchor);
    let Some(mutex) = guard.slot(MUTEX).and_then(|mutex| mutex.as_userdata()) else { return };
    let Some(Mutex { holder, waiters }) = mutex.get() else { return };
    let mut waiters = waiters.borrow_mut();
    waiters.remove(&claim.1);
    holder.update(|holder| holder.filter(|&holder| holder != claim));
    let Some(mut first) = waiters.first_entry().filter(|_| holder.get().is_none()) else { return };
    match (first.get().turn, &first.get().blocked, first.get().owner) {
        (Turn::Invited, ..) => {}
        (_, Some(thread), _) => thread.unpark(),
        (_, None, Owner::Task(task)) => State::of(vm).wake(task),
        (_, None, Owner::Entry(_)) => {}
    }
    match first.get().turn {
        Turn::Owed => holder.set(Some((first.get().owner, first.remove_entry().0))),
        _ => first.get_mut().turn = Turn::Invited,
    }
}

fn release_where(vm: &mut Vm, state: &State, owner: Owner, condition: fn(&Vm, Userdata) -> bool) {
    let mutexes = state.mutexes.borrow();
    let anchors =
        mutexes.guards.range((owner, 0)..=(owner, Ticket::MAX)).map(|(_, &anchor)| anchor);
    let guards = anchors.filter_map(|anchor| vm.anchored(anchor).as_userdata());
    let guards: Vec<Userdata> = guards.filter(|&guard| condition(vm, guard)).collect();
    drop(mutexes);
    guards.into_iter().for_each(|guard| release(vm, guard));
}

/// Takes a task that is being stopped out of the queue that it waits in.
pub(crate) fn stop_waiting(vm: &mut Vm, state: &State, owner: Owner) {
    release_where(vm, state, owner, |_, guard| !contents::<Guard>(&guard).is_delivered.get());
}

pub(crate) fn owner_died(vm: &mut Vm, state: &State, owner: Owner) {
    release_where(vm, state, owner, |vm, guard| {
        let thread = guard.slot(LOCKING_THREAD).and_then(|thread| thread.as_thread());
        thread.is_none_or(|thread| vm.status(thread) != Status::Suspended)
    });
}

impl Cx {
    /// Makes a mutex with which scripts guard their own data, between tasks or OS threads.
    ///
    /// `m:lock()` waits and returns a guard, which `<close>` or `guard:unlock()` releases.
    /// `m:try_lock()` returns a guard or `nil`, and `m:is_locked()` a boolean. Waiting suspends a
    /// task, or else blocks the OS thread with the universe unlocked. Waiters are served in order,
    /// and a task or a [`Locked`](crate::Locked) entry that ends loses the mutexes that it holds.
    ///
    /// ```
    /// # let mut lua = ciranda::Lua::new()?;
    /// let mutex = lua.mutex()?;
    /// lua.set("m", mutex)?;
    /// lua.eval::<()>("do local guard <close> = m:lock(); assert(m:is_locked()) end")?;
    /// assert!(!lua.eval::<bool>("m:is_locked()")?);
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn mutex(&mut self) -> Result<UserData> {
        let mutex = self.allocate(new_mutex)?;
        Ok(UserData::rooted(self, mutex))
    }
}
