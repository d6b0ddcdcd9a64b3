//! How a walk and a build keep to the limits on fuel, time and memory.

use ciranda_vm::{Result, Vm};

/// The values that are gone through between two looks at the limits, and for one unit of fuel.
pub(crate) const VALUES_PER_CHECK: usize = 1024;
pub(crate) const VALUES_PER_FUEL: usize = 4;

/// Long work that has no safe point, and holds memory outside the heap.
pub(crate) trait Limited {
    /// Its VM, and the values that it has gone through since it last looked at the limits.
    fn account(&mut self) -> (&mut Vm, &mut usize);

    /// Fails if what it holds would pass the memory limit.
    fn check_memory(&self) -> Result<()>;

    #[inline(always)]
    fn check_limits_if_due(&mut self) -> Result<()> {
        if *self.account().1 < VALUES_PER_CHECK { Ok(()) } else { self.check_limits() }
    }

    #[inline(never)]
    fn check_limits(&mut self) -> Result<()> {
        let (vm, unpaid_values) = self.account();
        vm.charge(std::mem::take(unpaid_values) / VALUES_PER_FUEL);
        if vm.out_of_fuel() {
            vm.check_kill()?;
        }
        self.check_memory()
    }
}
