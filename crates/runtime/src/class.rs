//! The classes of the runtime's objects, and what their methods have in common.

use ciranda_stdlib::support;
use ciranda_vm::{Call, Decision, Native, Result, Table, Userdata, Value, Vm};

use crate::state::state;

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

    /// The metatable of the class's objects.
    #[inline]
    pub fn metatable(&'static self, vm: &mut Vm) -> Result<Table> {
        let address = std::ptr::from_ref(self).addr();
        let known = state(vm).metatables.iter().find(|&&(class, _)| class == address);
        if let Some(&(_, anchor)) = known {
            return Ok(vm.anchored(anchor).as_table().expect("a table was anchored"));
        }
        self.new_metatable(vm)
    }

    #[cold]
    fn new_metatable(&'static self, vm: &mut Vm) -> Result<Table> {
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
        state(vm).metatables.push((std::ptr::from_ref(self).addr(), anchor));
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
pub(crate) fn fail(call: &mut Call, reason: &str) -> Result<Decision> {
    support::return_failure(call, reason.as_bytes())
}
