//! What the runtime keeps for one VM.

use ciranda_vm::{Anchor, Result, Table, Value, Vm};

use crate::external_bytes::ExternalBytes;
use crate::lost::LostErrors;

/// One of the `ciranda.*` modules.
pub(crate) struct Module {
    pub name: &'static str,
    /// Builds the module. A safe point.
    pub open: fn(&mut Vm) -> Result<Table>,
    /// Whether it reaches nothing outside the VM.
    pub is_safe: bool,
}

pub(crate) struct State {
    pub modules: &'static [Module],
    pub lost: LostErrors,
    pub external_bytes: ExternalBytes,
    /// The metatable of each class that has an instance, by the class's address.
    pub metatables: Vec<(usize, Anchor)>,
    /// A table of the names by which the values of required modules go to another VM.
    pub module_paths: Option<Anchor>,
    /// Whether a channel has woken a task that may be in another VM, since the last deadlock probe.
    pub has_woken_other_vm: bool,
    /// The traceback in a worker of the error that the running task is ending with.
    pub worker_traceback: Option<String>,
}

pub(crate) fn install(vm: &mut Vm, modules: &'static [Module], lost: LostErrors) {
    vm.set_data(State {
        modules,
        lost,
        external_bytes: ExternalBytes::default(),
        metatables: Vec::new(),
        module_paths: None,
        has_woken_other_vm: false,
        worker_traceback: None,
    });
}

pub(crate) fn is_installed(vm: &Vm) -> bool {
    vm.data::<State>().is_some()
}

#[inline]
pub(crate) fn state(vm: &mut Vm) -> &mut State {
    vm.data_mut().expect("`install` comes before any hook or module of the runtime")
}

/// A loaded library, or one of the runtime's modules, which is built if need be. A safe point.
pub(crate) fn require(vm: &mut Vm, name: &str) -> Result<Value> {
    let loaded = vm.raw_get_field(vm.loaded(), name);
    match state(vm).modules.iter().find(|module| module.name == name) {
        Some(module) if loaded.is_nil() => {
            let table = (module.open)(vm)?;
            vm.raw_set_field(vm.loaded(), name, table)?;
            Ok(table.into())
        }
        _ => Ok(loaded),
    }
}
