//! The runtime's part in scheduling.

use std::time::Duration;

use ciranda_scheduler::{Hooks, scheduler};
use ciranda_vm::Vm;

use crate::state::state;
use crate::{channel, lost, task};

pub(crate) const HOOKS: Hooks = Hooks {
    leave_channels: channel::leave,
    member_ended: task::member_ended,
    keep_error: task::keep_error,
    idle,
    confirm_deadlock,
    report: |vm, text| state(vm).lost.reporter().report(text),
};

fn idle(vm: &mut Vm, delay: Option<Duration>) -> Option<Duration> {
    #[cfg(feature = "io")]
    let delay = delay.or_else(|| crate::worker::probe_for_deadlock(vm));
    if delay == Some(Duration::ZERO) || delay.is_none() && !scheduler(vm).pending.takes_real_time()
    {
        return delay;
    }
    // The VM is about to sleep, perhaps for good: show what it has to say.
    ciranda_stdlib::flush_output();
    delay.into_iter().chain(lost::sweep(vm)).min()
}

fn confirm_deadlock(vm: &mut Vm) -> Option<Vec<String>> {
    #[cfg(feature = "io")]
    let workers = crate::worker::stuck_workers(vm)?;
    #[cfg(not(feature = "io"))]
    let workers = Vec::new();
    // A worker may have woken a task just before it got stuck.
    if scheduler(vm).has_ready() {
        return None;
    }
    // A lost error is often the cause.
    state(vm).lost.report_all();
    Some(workers)
}
