//! Ending every task, before a VM is closed.

use ciranda_vm::{Call, Decision, Result, Then, Vm};

use crate::family::FamilyId;
use crate::step::Stepper;
use crate::task::{Flags, StopReason};
use crate::wait::{self, Wait};
use crate::{Driver, Halt, Plan, State, Task, cancel, read_inbox, scheduler, step};

/// Ends the process, once the tasks have ended.
pub(crate) type Exit = Box<dyn FnOnce(&mut Vm)>;

/// Cancels every task, and runs their cleanups. Those that wait get the cleanup timeout between
/// them, for which this blocks. A safe point.
pub fn shut_down(vm: &mut Vm) {
    if scheduler(vm).inbox.has_messages() {
        read_inbox(vm);
    }
    if scheduler(vm).live_tasks() == 0 || !vm.can_nest() {
        return;
    }
    scheduler(vm).cleanups.is_closing = true;
    // One that a killed task has spawned is part of that task's cleanup.
    let tasks = scheduler(vm).tasks().filter(|task| !task.has(Flags::BORN_IN_CLEANUP)).collect();
    cancel::stop_all(vm, tasks, StopReason::Cancel);
    // However many tasks there are, the timeout must not keep one from starting its cleanup.
    run_each_once(vm);

    let embedder = scheduler(vm).embedder.clone();
    let deadline = embedder.real_time().saturating_add(scheduler(vm).cleanup_timeout);
    let mut driver = Driver::default();
    while scheduler(vm).has_background_tasks() && !embedder.has_panicked() {
        let left = deadline.saturating_sub(embedder.real_time());
        if left.is_zero() {
            break;
        }
        let Halt::Idle(delay) = step(vm, Plan::blocking(Some(left))) else { continue };
        let scheduler = scheduler(vm);
        let may_be_woken = scheduler.has_ready()
            || scheduler.pending.takes_real_time()
            || scheduler.pending.involves_other_vms()
            || delay.is_some_and(|delay| delay < left);
        if !may_be_woken || !ciranda_vm::HAS_SYSTEM {
            break;
        }
        driver.block(vm, Some(delay.map_or(left, |delay| delay.min(left))));
    }

    let mut tasks: Vec<Task> = scheduler(vm).tasks().collect();
    tasks.retain(|task| task.state() != State::Running);
    tasks.sort_by_key(|task| (task.number().is_some(), task.number));
    tasks.into_iter().for_each(|task| cancel::cut_off(vm, task));
    run_each_once(vm);
}

/// Gives each ready task one turn, in the background.
fn run_each_once(vm: &mut Vm) {
    let families = scheduler(vm).families.iter();
    let sizes: Vec<_> = families.map(|(id, family)| (FamilyId(id as u32), family.len())).collect();
    sizes.iter().for_each(|&(id, _)| scheduler(vm).stop_stepping(id));
    let mut stepper = Stepper::new(vm, Plan::blocking(None));
    for (id, size) in sizes {
        for _ in 0..size {
            let Some(task) = scheduler(vm).begin_turn(id) else { break };
            stepper.run(vm, task);
        }
    }
}

/// For `os.exit`: closes the [current](wait::current) task's own variables with no error, shuts the
/// other tasks down, and then calls `exit`, which does not return.
pub fn exit(call: &mut Call, task: Task, exit: impl FnOnce(&mut Vm) + 'static) -> Result<Decision> {
    let scheduler = scheduler(call);
    // A `__close` handler that exits in its turn has the last word.
    scheduler.exit = Some(Box::new(exit));
    cancel::stop(call, task, StopReason::Exit);
    wait::suspend(call, task, Wait::None, Then::RETURN)
}

#[cold]
pub(crate) fn finish_exit(vm: &mut Vm) {
    if let Some(exit) = scheduler(vm).exit.take() {
        shut_down(vm);
        exit(vm);
    }
}
