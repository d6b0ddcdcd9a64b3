//! The mutex that `require` holds while it loads a module, so that no other task loads it too.

use ciranda_vm::{Call, Error, Result, Status, Userdata, Vm};

use super::{
    Guard, Mutex, Owner, can_wait, contents, current_owner, guards_of, join_queue, mutex_of,
    new_for, release, status_of, try_take,
};
use crate::{State, is_installed, scheduler, scheduler_ref};

/// A place in the queue for the right to load a module.
pub struct ModuleClaim {
    /// The guard to [`release`].
    pub guard: Userdata,
    /// Whether the guard has that right already. If not, it must be [acquired](super::acquire).
    pub is_held: bool,
}

/// Queues for the right to load the module `name`. `None` if the caller is loading it already.
/// An isolated `environment`, given by an identity, has its own instance of each module.
///
/// # Errors
/// If the caller would have to wait and cannot, or if the wait could never end.
pub fn claim_module(
    call: &mut Call,
    name: &[u8],
    environment: Option<u64>,
) -> Result<Option<ModuleClaim>> {
    if !is_installed(call) {
        return Ok(None);
    }
    release_abandoned_modules(call);
    let key: Box<[u8]> = [&environment.unwrap_or(0).to_le_bytes(), name].concat().into();
    let known = scheduler(call).mutexes.modules.get(&key).copied();
    let Some(mutex) = known.and_then(|anchor| call.anchored(anchor).as_userdata()) else {
        let mutex = new_for(call, Some(key.clone()))?;
        let guard = join_queue(call, mutex)?;
        let anchor = call.anchor(mutex.into());
        scheduler(call).mutexes.modules.insert(key, anchor);
        let is_held = try_take(contents(&mutex), contents(&guard));
        return Ok(Some(ModuleClaim { guard, is_held }));
    };
    let refuse = |problem: &str| {
        Err(Error::message([b"module '", name, b"' ", problem.as_bytes()].concat()))
    };
    match holder(mutex) {
        Some(holder) if holder == current_owner(call) => Ok(None),
        Some(holder) if waits_for_caller(call, holder) => {
            refuse("is in a cycle of tasks that require each other's modules")
        }
        Some(_) if !can_wait(call) => {
            refuse("is being loaded by a task, and this caller cannot wait for it")
        }
        _ => join_queue(call, mutex).map(|guard| Some(ModuleClaim { guard, is_held: false })),
    }
}

fn holder(mutex: Userdata) -> Option<Owner> {
    contents::<Mutex>(&mutex).holder.get().map(|(owner, _)| owner)
}

/// Whether `owner` cannot go on until the running function has returned.
fn waits_for_caller(vm: &Vm, owner: Owner) -> bool {
    let scheduler = scheduler_ref(vm);
    let next = |&owner: &Owner| {
        let waiting = |guard: &Userdata| !contents::<Guard>(guard).is_delivered.get();
        holder(mutex_of(guards_of(vm, owner).find(waiting)?)).filter(|&holder| holder != owner)
    };
    let is_caller = |owner| match owner {
        _ if owner == current_owner(vm) => true,
        // These are further out on this thread's native stack.
        Owner::Entry(entry) => {
            entry == scheduler.embedder.entry_id() && vm.current_task().is_some()
        }
        Owner::Task(key) => {
            !scheduler.is_shared
                && scheduler.find(key).is_some_and(|task| task.state() == State::Running)
        }
    };
    // Scripts' own mutexes can form a cycle that the caller is not in.
    std::iter::successors(Some(owner), next).take(scheduler.mutexes.guards.len()).any(is_caller)
}

/// Frees the modules whose loading has failed in a coroutine that nobody has closed.
#[inline]
pub(crate) fn release_abandoned_modules(vm: &mut Vm) {
    let mutexes = &scheduler_ref(vm).mutexes;
    let holding = mutexes.modules.values().filter_map(|&anchor| {
        let claim = contents::<Mutex>(&vm.anchored(anchor).as_userdata()?).holder.get()?;
        vm.anchored(*mutexes.guards.get(&claim)?).as_userdata()
    });
    let dead: Vec<_> =
        holding.filter(|&guard| status_of(vm, guard) == Some(Status::Dead)).collect();
    dead.into_iter().for_each(|guard| release(vm, guard));
}
