//! Mutexes and their guards.

use ciranda_scheduler::mutex::saved::{self, GuardImage, GuardState};
use ciranda_vm::{Result, Status, Userdata, Value, Vm};

use crate::{Class, NewTasks, Parts, Reader, invalid};

const GUARD_STATES: [GuardState; 4] =
    [GuardState::Released, GuardState::Holding, GuardState::Handed, GuardState::Waiting];

/// A mutex has no state of its own in a save: its guards say who has it and who is next.
pub(crate) struct MutexClass;

impl Class for MutexClass {
    fn name(&self) -> &str {
        "ciranda.mutex"
    }

    fn has(&self, object: Userdata) -> bool {
        saved::is_mutex(object)
    }

    fn save(&self, vm: &Vm, mutex: Userdata, parts: &mut Parts) -> std::result::Result<(), String> {
        for guard in saved::guards(vm, mutex) {
            let GuardImage { owner, thread, .. } = saved::guard_image(vm, guard);
            // The task that once resumed a coroutine has nothing more to do with it.
            let is_left = thread.as_thread().is_some_and(|it| vm.status(it) == Status::Suspended);
            if !is_left && owner.is_some_and(|owner| parts.bring(owner)) {
                parts.companions.push(guard.into());
            }
        }
        Ok(())
    }

    fn create(&self, vm: &mut Vm, _: &[u8]) -> Result<Userdata> {
        ciranda_scheduler::mutex::new(vm)
    }

    fn fill(&self, _: &mut Vm, _: Userdata, _: &[Value]) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct GuardClass;

impl Class for GuardClass {
    fn name(&self) -> &str {
        "ciranda.mutex guard"
    }

    fn has(&self, object: Userdata) -> bool {
        saved::is_guard(object)
    }

    fn save(&self, vm: &Vm, guard: Userdata, parts: &mut Parts) -> std::result::Result<(), String> {
        let GuardImage { mutex, state, rank, owner, thread } = saved::guard_image(vm, guard);
        parts.data.count(GUARD_STATES.iter().take_while(|&&it| it != state).count());
        parts.data.unsigned(rank);
        parts.values.push(mutex.into());
        parts.links.extend([owner.into(), thread]);
        Ok(())
    }

    fn create(&self, vm: &mut Vm, data: &[u8]) -> Result<Userdata> {
        let mut data = Reader(data);
        saved::blank_guard(vm, data.one_of(&GUARD_STATES)?, data.unsigned()?)
    }

    fn fill(&self, vm: &mut Vm, guard: Userdata, values: &[Value]) -> Result<()> {
        let mutex =
            values.first().and_then(|it| it.as_userdata()).filter(|&it| saved::is_mutex(it));
        let mutex = mutex.ok_or_else(|| invalid("a guard with no mutex"))?;
        match saved::give_mutex(vm, guard, mutex) {
            true => Ok(()),
            false => Err(invalid("the guard of a mutex that is locked here")),
        }
    }

    fn rank(&self, guard: Userdata) -> u64 {
        saved::rank(guard)
    }

    fn start(&self, vm: &mut Vm, guard: Userdata, links: &[Value], tasks: &NewTasks) {
        let link = |index: usize| links.get(index).copied().unwrap_or_default();
        saved::start_guard(vm, guard, tasks.get(link(0)), link(1).as_thread());
    }
}
