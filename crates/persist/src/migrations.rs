//! How the frames of library functions in old saves become those of today's functions.
//!
//! A change to the meaning of a step, a slot or a field gives the function's form a new version,
//! and needs an entry here. A test fails until it has both.

use ciranda_vm::image::NativeStep;
use ciranda_vm::{Native, Result, Value, Vm};

struct Migration {
    /// The function's stable name.
    function: &'static str,
    /// The version that it converts to the next.
    version: u8,
    /// Changes an untrusted frame and its slots, which are checked afterwards.
    convert: fn(&mut Vm, &mut NativeStep, &mut Vec<Value>) -> Result<()>,
}

static MIGRATIONS: &[Migration] = &[];

fn find(function: &str, version: u8) -> Option<&'static Migration> {
    MIGRATIONS.iter().find(|it| it.function == function && it.version == version)
}

/// Brings a frame of `native`, whose slots are those of `values` from `start` on, up to date as far
/// as that can be done.
#[cold]
pub(crate) fn migrate(
    vm: &mut Vm,
    native: &Native,
    step: &mut NativeStep,
    values: &mut Vec<Value>,
    start: usize,
) -> Result<()> {
    let name = vm.natives().name_of(native).unwrap_or_default();
    let mut slots = values.split_off(start);
    while let Some(migration) = find(&name, step.version) {
        (migration.convert)(vm, step, &mut slots)?;
        step.version += 1;
    }
    values.append(&mut slots);
    Ok(())
}

/// What keeps a save with a frame of `function`, in the form `released`, from being restored.
pub fn unmigrated(vm: &Vm, function: &str, released: &str) -> Option<String> {
    let Some(form) = vm.natives().get(function).map(Native::form) else {
        return Some(format!("no function is called {function} any more"));
    };
    let version = released.split([' ', ';']).nth(1).and_then(|it| it.parse().ok()).unwrap_or(0);
    if version == form.version {
        let has_changed = form.to_string() != released;
        return has_changed.then(|| format!("{function} needs a new version, and a migration"));
    }
    let missing = (version..form.version).find(|&version| find(function, version).is_none());
    missing.map(|version| format!("{function} needs a migration from version {version}"))
}
