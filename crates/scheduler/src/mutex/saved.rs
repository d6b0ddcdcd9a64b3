//! Mutexes and guards as plain data, for saves.

use ciranda_vm::{Result, Thread, Userdata, Value, Vm};

use super::{
    GUARD_BYTES, Guard, LOCKING_THREAD, MUTEX, Mutex, Owner, Turn, Waiter, contents, current_owner,
    metatables, mutex_of,
};
use crate::{Task, scheduler, scheduler_ref};

/// The slot in which a new guard has what it is to be, until it is started.
const PLAN: usize = 2;

/// How a guard stands to its mutex.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GuardState {
    /// It has been unlocked.
    Released,
    /// `lock` has returned it.
    Holding,
    /// It has the mutex, and its task has yet to run and see that.
    Handed,
    /// It is in the queue.
    Waiting,
}

/// A guard, taken apart.
pub struct GuardImage {
    /// Its mutex.
    pub mutex: Userdata,
    /// How it stands to that.
    pub state: GuardState,
    /// Its place in the queue. Lower is earlier.
    pub rank: u64,
    /// The task that has made it, if that is live.
    pub owner: Option<Task>,
    /// The thread that has made it.
    pub thread: Value,
}

struct Plan {
    state: GuardState,
    rank: u64,
}

/// Whether `object` is a mutex.
pub fn is_mutex(object: Userdata) -> bool {
    object.get::<Mutex>().is_some()
}

/// Whether `object` is the guard of one.
pub fn is_guard(object: Userdata) -> bool {
    object.get::<Guard>().is_some()
}

/// The guard that holds `mutex`, and those that wait for it.
pub fn guards(vm: &Vm, mutex: Userdata) -> Vec<Userdata> {
    let Mutex { holder, waiters, .. } = contents(&mutex);
    let waiters = waiters.borrow();
    let claims =
        holder.get().into_iter().chain(waiters.iter().map(|(&ticket, it)| (it.owner, ticket)));
    let anchors = claims.filter_map(|claim| scheduler_ref(vm).mutexes.guards.get(&claim));
    anchors.filter_map(|&anchor| vm.anchored(anchor).as_userdata()).collect()
}

/// The image of `guard`.
pub fn guard_image(vm: &Vm, guard: Userdata) -> GuardImage {
    let (Guard { claim, is_delivered }, mutex) = (contents(&guard), mutex_of(guard));
    let (scheduler, (owner, ticket)) = (scheduler_ref(vm), claim.get());
    let (state, rank) = match contents::<Mutex>(&mutex).holder.get() {
        _ if !scheduler.mutexes.guards.contains_key(&claim.get()) => (GuardState::Released, 0),
        holder if holder != Some(claim.get()) => (GuardState::Waiting, ticket + 1),
        _ if is_delivered.get() => (GuardState::Holding, 0),
        _ => (GuardState::Handed, 0),
    };
    let owner = if let Owner::Task(key) = owner { scheduler.find(key) } else { None };
    GuardImage { mutex, state, rank, owner, thread: guard.slot(LOCKING_THREAD).into() }
}

/// A guard that must be given its mutex, and then be started.
pub fn blank_guard(vm: &mut Vm, state: GuardState, rank: u64) -> Result<Userdata> {
    let ((_, metatable), plan) = (metatables(vm)?, vm.userdata(Plan { state, rank }, 0)?);
    let claim = (Owner::Entry(0), u64::MAX).into();
    let guard = vm
        .userdata(Guard { claim, is_delivered: (state == GuardState::Holding).into() }, PLAN + 1)?;
    guard.make_opaque();
    vm.set_external_bytes(guard, GUARD_BYTES)?;
    vm.set_metatable(guard.into(), metatable);
    vm.set_userdata_slot(guard, PLAN, plan.into());
    Ok(guard)
}

fn plan<T>(guard: Userdata, read: impl FnOnce(&Plan) -> T) -> T {
    read(contents(&guard.slot(PLAN).and_then(Value::as_userdata).expect("set by `blank_guard`")))
}

/// The rank of a blank guard. They must be started in that order.
pub fn rank(guard: Userdata) -> u64 {
    plan(guard, |plan| plan.rank)
}

/// Gives a blank guard its mutex. False if it is to hold that, and another does.
pub fn give_mutex(vm: &mut Vm, guard: Userdata, mutex: Userdata) -> bool {
    vm.set_userdata_slot(guard, MUTEX, mutex.into());
    contents::<Mutex>(&mutex).holder.get().is_none()
        || plan(guard, |it| it.state != GuardState::Holding)
}

/// Has a blank guard hold its mutex, or wait for it. With no `owner`, the caller holds it.
pub fn start_guard(vm: &mut Vm, guard: Userdata, owner: Option<Task>, thread: Option<Thread>) {
    let (state, mutex) = (plan(guard, |plan| plan.state), mutex_of(guard));
    let Mutex { holder, waiters, .. } = contents(&mutex);
    let ticket = scheduler(vm).mutexes.next_ticket;
    let claim = (owner.map_or_else(|| current_owner(vm), |task| Owner::Task(task.key())), ticket);
    scheduler(vm).mutexes.next_ticket += 1;
    contents::<Guard>(&guard).claim.set(claim);
    vm.set_userdata_slot(guard, LOCKING_THREAD, thread.into());
    vm.set_userdata_slot(guard, PLAN, Value::NIL);
    match (state, holder.get()) {
        (GuardState::Released, _) | (GuardState::Holding, Some(_)) => return,
        (GuardState::Handed | GuardState::Waiting, _) if owner.is_none() => return,
        (_, None) => holder.set(Some(claim)),
        (_, Some(_)) => {
            waiters
                .borrow_mut()
                .insert(ticket, Waiter { owner: claim.0, blocked: None, turn: Turn::Owed });
        }
    }
    let anchor = vm.anchor(guard.into());
    scheduler(vm).mutexes.guards.insert(claim, anchor);
}
