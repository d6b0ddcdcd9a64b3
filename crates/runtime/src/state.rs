//! What the runtime keeps for one VM.

use std::collections::BTreeMap;

use ciranda::internal::{self, tasks::TaskKey};
use ciranda_vm::{Anchor, Vm};

use crate::clock::Clock;
use crate::ledger::Ledger;
use crate::modules::Class;
use crate::task::lost::{LostErrors, Reporter};
use crate::wait::OutsideWaits;

pub(crate) struct State {
    pub clock: Clock,
    /// Who awaits whom, by the awaited task and then in order of arrival.
    pub awaiters: BTreeMap<(TaskKey, u64), TaskKey>,
    pub awaits_begun: u64,
    pub tasks_made: u64,
    /// What listings call a task that no script spawned.
    pub hosts_task_name: &'static str,
    pub outside_waits: OutsideWaits,
    /// Whether a channel has woken a task that may be in another VM, since a roll call last asked.
    pub has_woken_afar: bool,
    pub lost: LostErrors,
    /// The limit or interrupt that has ended a task during this `run` or `step`.
    pub kill: Option<ciranda::Error>,
    /// The traceback in a worker of the error that the running task is ending with.
    pub foreign_traceback: Option<String>,
    pub ledger: Ledger,
    pub metatables: Vec<(&'static Class, Anchor)>,
    #[cfg(feature = "io")]
    pub role: crate::worker::Role,
}

pub(crate) fn install(vm: &mut Vm, virtual_time: bool, reporter: Reporter) {
    let clock = Clock::new(internal::now(vm), virtual_time);
    vm.set_data(State {
        clock,
        awaiters: BTreeMap::new(),
        awaits_begun: 0,
        tasks_made: 0,
        hosts_task_name: "main task",
        outside_waits: OutsideWaits::default(),
        has_woken_afar: false,
        lost: LostErrors::new(reporter),
        kill: None,
        foreign_traceback: None,
        ledger: Ledger::default(),
        metatables: Vec::new(),
        #[cfg(feature = "io")]
        role: crate::worker::Role::Alone,
    });
}

pub(crate) fn is_installed(vm: &Vm) -> bool {
    vm.data::<State>().is_some()
}

#[inline]
pub(crate) fn state(vm: &mut Vm) -> &mut State {
    vm.data_mut().expect("`install` comes before any hook or module of the runtime")
}
