//! Paying for work that cannot be paused. A job that can pays with [`charge_or_pause`](crate::job::charge_or_pause).

use ciranda_vm::{Result, Vm};

/// Pays for a turn of a loop, and fails if the script must stop.
#[inline]
pub(crate) fn charge_or_kill(vm: &mut Vm, fuel: usize) -> Result<()> {
    vm.charge(fuel);
    if vm.out_of_fuel() { vm.check_kill() } else { Ok(()) }
}
