//! Metatables by name, and the operations that look in a metatable.

use std::ffi::c_int;
use std::ptr;

use ciranda_stdlib::plain_text;
use ciranda_vm::{Error, Event, Result, Value, Vm, is_text};

use super::arguments::type_error;
use crate::basic::access::{block, measured};
use crate::basic::operators::length;
use crate::basic::tables::{get_field, set_field};
use crate::slots::Slots;
use crate::state::State;
use crate::types::{NIL_TYPE, Opaque, Out, Text};

#[inline(always)]
fn registered(state: State, vm: &mut Vm, name: Text) -> Result<Value> {
    get_field(state, vm, vm.registry().into(), name)
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_newmetatable(state: State, name: Text) -> c_int {
    state.enter(|vm| {
        let present = registered(state, vm, name)?;
        if !present.is_nil() {
            return vm.put(present).map(|()| 0);
        }
        let metatable = vm.put_new(|vm| vm.table(0, 2))?;
        vm.put_text(name.bytes())?;
        set_field(state, vm, metatable.into(), c"__name".into())?;
        vm.put(metatable)?;
        set_field(state, vm, vm.registry().into(), name).map(|()| 1)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_setmetatable(state: State, name: Text) {
    state.enter(move |vm| {
        registered(state, vm, name).map(|it| vm.set_metatable(vm.at(-1), it.as_table()))
    });
}

/// The block of the userdata at `index` if it has the metatable of that name, or else null.
#[inline(always)]
fn test(state: State, vm: &mut Vm, index: c_int, name: Text) -> Result<Opaque> {
    let wanted = registered(state, vm, name)?.as_table();
    let userdata =
        vm.at(index).as_userdata().filter(|it| wanted.is_some() && it.metatable() == wanted);
    Ok(userdata.map_or(ptr::null_mut(), block))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_testudata(state: State, index: c_int, name: Text) -> Opaque {
    state.enter(move |vm| test(state, vm, index, name))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_checkudata(state: State, index: c_int, name: Text) -> Opaque {
    state.enter(move |vm| match test(state, vm, index, name)? {
        block if block.is_null() => Err(type_error(vm, index, name.bytes())),
        block => Ok(block),
    })
}

/// A field of the metatable of the value at `index`, unless it is nil.
fn metafield(state: State, vm: &mut Vm, index: c_int, name: Text) -> Result<Option<Value>> {
    let key = state.string(vm, name)?;
    let field = vm.metatable(vm.at(index)).map(|metatable| vm.raw_get(metatable, key.into()));
    Ok(field.filter(|field| !field.is_nil()))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_getmetafield(state: State, index: c_int, name: Text) -> c_int {
    state.enter(|vm| {
        metafield(state, vm, index, name)?.map_or(Ok(NIL_TYPE), |field| vm.put_typed(field))
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_callmeta(state: State, index: c_int, name: Text) -> c_int {
    state.enter(|vm| {
        let Some(handler) = metafield(state, vm, index, name)? else { return Ok(0) };
        let result = vm.call_values(&[handler, vm.at(index)])?;
        vm.put(result).map(|()| 1)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_tolstring(state: State, index: c_int, length: Out<usize>) -> Text {
    state.enter(|vm| {
        let mut value = vm.at(index);
        if let Some(handler) = vm.metamethod(value, Event::ToString) {
            value = vm.call_values(&[handler, value])?;
            if !is_text(value) {
                return Err(Error::message("'__tostring' must return a string"));
            }
        }
        Ok(measured(vm.put_new(|vm| plain_text(vm, value))?, length))
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_len(state: State, index: c_int) -> i64 {
    state.enter(move |vm| {
        let length = length(vm, index)?;
        vm.to_int(length).ok_or_else(|| Error::message("object length is not an integer"))
    })
}
