//! Lets only one task at a time load a module into an isolated environment.

use ciranda_scheduler::{mutex, wait};
use ciranda_vm::{Call, Decision, Native, Result};

/// `lock_module(loaded, name)`: waits until no other task is loading the module into that table.
/// Returns a guard, or nothing if the caller is loading it already.
pub(super) static LOCK_MODULE: Native = Native::new("require", lock_module).opaque();

const GUARD: usize = 3;

fn lock_module(call: &mut Call) -> Result<Decision> {
    if call.step() == 0 {
        let (loaded, name) = (call.arg_table(1)?, call.arg_str(2)?);
        let environment = call.identity(loaded.into())?;
        call.set_top(GUARD)?;
        let Some(claim) = mutex::claim_module(call, name.as_bytes(), environment)? else {
            return call.ret([]);
        };
        call.set_slot(GUARD, claim.guard.into());
    }
    let guard = call.slot(GUARD).as_userdata().expect("`debug` cannot change the slot");
    mutex::acquire(call, guard, wait::WOKEN)?.map_or_else(|| call.ret_from(GUARD), Ok)
}
