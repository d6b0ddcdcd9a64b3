//! The list of modules, and their loading on first use.

use ciranda::Cx;
use ciranda_vm::{Call, Decision, HasVm, Native, Result};

use crate::state::Module;

pub(crate) const MODULES: &[Module] = &[
    Module { name: "ciranda.coro", open: crate::coro::open, is_safe: true },
    Module { name: "ciranda.task", open: crate::task::open, is_safe: true },
    Module { name: "ciranda.persist", open: ciranda_persist::open, is_safe: true },
    #[cfg(feature = "io")]
    Module { name: "ciranda.net", open: crate::io::net::open, is_safe: false },
    #[cfg(feature = "io")]
    Module { name: "ciranda.fs", open: crate::io::fs::open, is_safe: false },
    #[cfg(feature = "io")]
    Module { name: "ciranda.process", open: crate::io::process::open, is_safe: false },
    #[cfg(feature = "io")]
    Module { name: "ciranda.worker", open: crate::worker::open, is_safe: false },
];

pub(crate) fn preload(cx: &mut Cx, sandboxed: bool) -> ciranda::Result<()> {
    static LOADER: Native = Native::new("loader", load).opaque();
    fn load(call: &mut Call) -> Result<Decision> {
        let index = call.upvalue(0).as_int().expect("`preload` sets it, and `debug` cannot");
        let Module { name, open, .. } = MODULES[index as usize];
        let (module, loaded) = (open(call)?, call.loaded());
        // A save can name its functions only from there, and may come before `require` goes on.
        if call.raw_get_field(loaded, name).is_nil() {
            call.raw_set_field(loaded, name, module)?;
        }
        call.ret1(module)
    }

    let vm = cx.vm();
    let Some(preload) = vm.raw_get_field(vm.registry(), "_PRELOAD").as_table() else {
        return Err(ciranda::Error::runtime("the runtime needs the package library"));
    };
    let mut allowed = (0_i64..).zip(MODULES).filter(|(_, module)| module.is_safe || !sandboxed);
    let added = allowed.try_for_each(|(index, module)| {
        let loader = vm.native_closure(&LOADER, &[index.into()])?;
        vm.raw_set_field(preload, module.name, loader)
    });
    added.map_err(|_| ciranda::Error::out_of_memory())
}
