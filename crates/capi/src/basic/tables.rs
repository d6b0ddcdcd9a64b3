//! Reading and writing tables, metatables and user values.

use std::ffi::c_int;

use ciranda_vm::{Error, Lookup, Result, Userdata, Value, Vm};

use crate::slots::Slots;
use crate::state::State;
use crate::types::{NO_TYPE, Opaque, Text, light, zero_based};

/// `object[key]`. [SAFE POINT]
#[inline(always)]
fn index(vm: &mut Vm, object: Value, key: Value) -> Result<Value> {
    #[inline(never)]
    fn with_metamethods(vm: &mut Vm, object: Value, key: Value) -> Result<Value> {
        let lookup = vm.index(object, key)?;
        vm.resolve(lookup)
    }
    match vm.index_plainly(object, key) {
        Some(value) => Ok(value),
        None => with_metamethods(vm, object, key),
    }
}

/// `object[name]`, where `object` is reachable. [SAFE POINT]
#[inline(always)]
pub(crate) fn get_field(state: State, vm: &mut Vm, object: Value, name: Text) -> Result<Value> {
    let key = state.string(vm, name)?;
    index(vm, object, key.into())
}

/// `object[key] = value`, where `key` makes a key again after a collection. The object and the
/// value are reachable. [SAFE POINT]
#[inline(always)]
fn assign(
    vm: &mut Vm,
    object: Value,
    key: impl Fn(&mut Vm) -> Result<Value>,
    value: Value,
) -> Result<()> {
    if let Some(table) = object.as_table().filter(|table| table.metatable().is_none()) {
        return vm.retrying(|vm| key(vm).and_then(|key| vm.raw_set(table, key, value)));
    }
    match vm.retrying(|vm| key(vm).and_then(|key| vm.set_index(object, key, value)))? {
        Lookup::Ready(()) => Ok(()),
        Lookup::Deferred(call) => vm.call_handler(call).map(drop),
    }
}

/// Pops a value into `object[name]`. [SAFE POINT]
#[inline(always)]
pub(crate) fn set_field(state: State, vm: &mut Vm, object: Value, name: Text) -> Result<()> {
    assign(vm, object, |vm| state.string(vm, name).map(Value::from), vm.at(-1))?;
    vm.discard(1);
    Ok(())
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_getglobal(state: State, name: Text) -> c_int {
    state.enter(move |vm| {
        get_field(state, vm, vm.registered_globals(), name).and_then(|it| vm.put_typed(it))
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_getfield(state: State, at: c_int, name: Text) -> c_int {
    state.enter(move |vm| get_field(state, vm, vm.at(at), name).and_then(|it| vm.put_typed(it)))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_gettable(state: State, at: c_int) -> c_int {
    state.enter(move |vm| {
        let value = index(vm, vm.at(at), vm.at(-1))?;
        vm.current_thread().set_signed_slot(-1, value);
        Ok(value.type_code())
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_geti(state: State, at: c_int, key: i64) -> c_int {
    state.enter(move |vm| {
        let value = index(vm, vm.at(at), key.into())?;
        vm.put_typed(value)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_rawget(state: State, at: c_int) -> c_int {
    state.enter(move |vm| {
        let value = vm.raw_get(vm.table_at(at)?, vm.at(-1));
        vm.current_thread().set_signed_slot(-1, value);
        Ok(value.type_code())
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_rawgeti(state: State, at: c_int, key: i64) -> c_int {
    state.enter(move |vm| vm.put_typed(vm.raw_get_int(vm.table_at(at)?, key)))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_rawgetp(state: State, at: c_int, key: Opaque) -> c_int {
    state.enter(move |vm| vm.put_typed(vm.raw_get(vm.table_at(at)?, light(key))))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_setglobal(state: State, name: Text) {
    state.enter(move |vm| set_field(state, vm, vm.registered_globals(), name));
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_setfield(state: State, at: c_int, name: Text) {
    state.enter(move |vm| set_field(state, vm, vm.at(at), name));
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_settable(state: State, at: c_int) {
    state.enter(move |vm| {
        assign(vm, vm.at(at), |vm| Ok(vm.at(-2)), vm.at(-1)).map(|()| vm.discard(2))
    });
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_seti(state: State, at: c_int, key: i64) {
    state.enter(move |vm| {
        assign(vm, vm.at(at), |_| Ok(key.into()), vm.at(-1)).map(|()| vm.discard(1))
    });
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_rawset(state: State, at: c_int) {
    state.enter(move |vm| {
        vm.retrying(move |vm| vm.raw_set(vm.table_at(at)?, vm.at(-2), vm.at(-1)))
            .map(|()| vm.discard(2))
    });
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_rawseti(state: State, at: c_int, key: i64) {
    state.enter(move |vm| {
        vm.retrying(move |vm| vm.raw_set_int(vm.table_at(at)?, key, vm.at(-1)))
            .map(|()| vm.discard(1))
    });
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_rawsetp(state: State, at: c_int, key: Opaque) {
    state.enter(move |vm| {
        vm.retrying(move |vm| vm.raw_set(vm.table_at(at)?, light(key), vm.at(-1)))
            .map(|()| vm.discard(1))
    });
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_next(state: State, at: c_int) -> c_int {
    state.enter(move |vm| match vm.next(vm.table_at(at)?, vm.at(-1))? {
        Some((key, value)) => {
            vm.current_thread().set_signed_slot(-1, key);
            vm.put(value).map(|()| 1)
        }
        None => {
            vm.discard(1);
            Ok(0)
        }
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_getmetatable(state: State, at: c_int) -> c_int {
    state.enter(move |vm| match vm.metatable(vm.at(at)) {
        Some(metatable) => vm.put(metatable).map(|()| 1),
        None => Ok(0),
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_setmetatable(state: State, at: c_int) -> c_int {
    state.enter(move |vm| {
        let metatable = (!vm.at(-1).is_nil()).then(|| vm.table_at(-1)).transpose()?;
        vm.set_metatable(vm.at(at), metatable);
        vm.discard(1);
        Ok(1)
    })
}

/// The userdata at an index, unless a library relies on what its slots hold.
fn with_user_values(vm: &Vm, at: c_int) -> Result<Option<Userdata>> {
    let userdata =
        vm.at(at).as_userdata().ok_or_else(|| Error::message("full userdata expected"))?;
    Ok(Some(userdata).filter(|userdata| !userdata.is_opaque()))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_getiuservalue(state: State, at: c_int, n: c_int) -> c_int {
    state.enter(move |vm| {
        let value = with_user_values(vm, at)?.and_then(|userdata| userdata.slot(zero_based(n)));
        vm.put(value).map(|()| value.map_or(NO_TYPE, Value::type_code))
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_setiuservalue(state: State, at: c_int, n: c_int) -> c_int {
    state.enter(move |vm| {
        let (userdata, value) = (with_user_values(vm, at)?, vm.pop());
        Ok(userdata
            .is_some_and(|userdata| vm.set_userdata_slot(userdata, zero_based(n), value))
            .into())
    })
}
