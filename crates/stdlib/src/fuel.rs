//! Paying for work that cannot be paused. A job that can pays with [`tick`](crate::job::tick).

use ciranda_vm::{Result, Vm};

/// Pays for a turn of a loop, and fails if the script must stop.
#[inline]
pub(crate) fn burn(vm: &mut Vm, fuel: usize) -> Result<()> {
    vm.charge(fuel);
    if vm.out_of_fuel() { vm.check_kill() } else { Ok(()) }
}
