//! The list of modules, their loading on first use, and the classes of their objects.

use ciranda_stdlib::support;
use ciranda_vm::{Call, Error, Native, Result, Step, Table, Userdata, Value, Vm};

use crate::state::state;

struct Module {
    name: &'static str,
    /// Builds the module. A safe point.
    open: fn(&mut Vm) -> Result<Table>,
    is_safe: bool,
}

const MODULES: &[Module] = &[
    Module { name: "ciranda.coro", open: crate::coro::open, is_safe: true },
    Module { name: "ciranda.task", open: crate::task::open, is_safe: true },
    #[cfg(feature = "io")]
    Module { name: "ciranda.net", open: crate::io::net::open, is_safe: false },
    #[cfg(feature = "io")]
    Module { name: "ciranda.fs", open: crate::io::fs::open, is_safe: false },
    #[cfg(feature = "io")]
    Module { name: "ciranda.process", open: crate::io::process::open, is_safe: false },
    #[cfg(feature = "io")]
    Module { name: "ciranda.worker", open: crate::worker::open, is_safe: false },
];

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    MODULES.iter().map(|module| module.name)
}

pub(crate) fn preload(vm: &mut Vm, sandboxed: bool) -> Result<()> {
    static LOADER: Native = Native::new("loader", load).opaque();
    fn load(call: &mut Call) -> Result<Step> {
        let index = call.upvalue(0).as_int().expect("`preload` sets it, and `debug` cannot");
        let module = (MODULES[index as usize].open)(call)?;
        call.ret1(module)
    }

    let Some(preload) = vm.raw_get_field(vm.registry(), "_PRELOAD").as_table() else {
        return Err(Error::plain("the runtime needs the package library"));
    };
    for (index, module) in (0_i64..).zip(MODULES).filter(|(_, module)| module.is_safe || !sandboxed)
    {
        let loader = vm.native_closure(&LOADER, &[index.into()])?;
        vm.raw_set_field(preload, module.name, loader)?;
    }
    Ok(())
}

/// A loaded library, or one of these modules, which is built if need be. A safe point.
pub(crate) fn require(vm: &mut Vm, name: &str) -> Result<Value> {
    let loaded = vm.raw_get_field(vm.loaded(), name);
    match MODULES.iter().find(|module| module.name == name) {
        Some(module) if loaded.is_nil() => {
            let table = (module.open)(vm)?;
            vm.raw_set_field(vm.loaded(), name, table)?;
            Ok(table.into())
        }
        _ => Ok(loaded),
    }
}

/// A type of userdata.
pub(crate) struct Class {
    pub name: &'static str,
    pub methods: &'static [&'static Native],
    pub metamethods: &'static [(&'static str, &'static Native)],
}

impl Class {
    pub fn instance<T: 'static>(
        &'static self,
        vm: &mut Vm,
        data: T,
        slots: usize,
    ) -> Result<Userdata> {
        let metatable = self.metatable(vm)?;
        let object = vm.userdata(data, slots)?;
        object.make_opaque();
        vm.set_metatable(object.into(), Some(metatable));
        Ok(object)
    }

    /// The first argument, which must hold a `T`.
    #[inline]
    pub fn this<T: 'static>(&self, call: &Call) -> Result<Userdata> {
        holding::<T>(call.arg(1)).ok_or_else(|| call.type_error(1, self.name))
    }

    fn metatable(&'static self, vm: &mut Vm) -> Result<Table> {
        let known = state(vm).metatables.iter().find(|(class, _)| std::ptr::eq(*class, self));
        if let Some(&(_, anchor)) = known {
            return Ok(vm.anchored(anchor).as_table().expect("a table was anchored"));
        }
        let metatable = vm.table(0, self.metamethods.len() + 3)?;
        let methods = ciranda_stdlib::library(vm, self.methods)?;
        let name = vm.string(self.name.as_bytes())?;
        vm.raw_set_field(metatable, "__index", methods)?;
        vm.raw_set_field(metatable, "__name", name)?;
        // Scripts that share a VM must not be able to change each other's methods.
        vm.raw_set_field(metatable, "__metatable", name)?;
        for &(event, function) in self.metamethods {
            vm.raw_set_field(metatable, event, function)?;
        }
        let anchor = vm.anchor(metatable.into());
        state(vm).metatables.push((self, anchor));
        Ok(metatable)
    }
}

/// `value`, if it is a userdata that holds a `T`.
#[inline]
pub(crate) fn holding<T: 'static>(value: Value) -> Option<Userdata> {
    value.as_userdata().filter(|object| object.get::<T>().is_some())
}

/// The `T` in a userdata that is known to hold one.
#[inline]
pub(crate) fn data<T: 'static>(object: &Userdata) -> &T {
    object.get().expect("the type was checked")
}

pub(crate) fn text(vm: &mut Vm, text: &str) -> Result<Value> {
    Ok(vm.string(text.as_bytes())?.into())
}

/// Returns `nil, reason`.
pub(crate) fn fail(call: &mut Call, reason: &str) -> Result<Step> {
    support::return_failure(call, reason.as_bytes())
}
