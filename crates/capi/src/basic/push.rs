//! Making values on the stack.

use std::ffi::c_int;

use ciranda_vm::{Error, Value};

use crate::slots::Slots;
use crate::state::State;
use crate::types::{CFunction, Opaque, Text, count, light};
use crate::universe::is_main;

#[inline(always)]
fn push(state: State, value: impl Into<Value> + Copy) {
    state
        .enter_after(|thread| thread.try_push(value.into()).then_some(()), move |vm| vm.put(value));
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_pushnil(state: State) {
    push(state, None::<bool>);
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_pushboolean(state: State, truth: c_int) {
    push(state, truth != 0);
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_pushinteger(state: State, integer: i64) {
    push(state, integer);
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_pushnumber(state: State, float: f64) {
    push(state, float);
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_pushlightuserdata(state: State, pointer: Opaque) {
    push(state, light(pointer));
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_pushlstring(state: State, text: Text, length: usize) -> Text {
    // SAFETY: the caller gives that many bytes.
    state.enter(move |vm| vm.put_text(unsafe { text.sized(length) }).map(Text::from))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_pushstring(state: State, text: Text) -> Text {
    state.enter(move |vm| match text.is_null() {
        false => vm.put_new(move |vm| state.string(vm, text)).map(Text::from),
        true => vm.put(Value::NIL).map(|()| Text::NULL),
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_pushcclosure(state: State, function: CFunction, upvalues: c_int) {
    state.enter(move |vm| {
        let native = state.universe().natives.get(function);
        if upvalues <= 0 {
            return vm.put(native);
        }
        let first = vm.top().checked_sub(count(upvalues));
        let first = first.ok_or_else(|| Error::message("not enough values for the upvalues"))?;
        let closure = vm.retrying(|vm| vm.closure_of_slots(native, first + 1))?;
        vm.truncate(first);
        vm.put(closure)?;
        vm.safe_point()
    });
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_pushthread(state: State) -> c_int {
    state.enter(move |vm| vm.put(state.thread()).map(|()| is_main(vm, state.thread()).into()))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_createtable(state: State, items: c_int, fields: c_int) {
    state.enter(move |vm| vm.put_new(move |vm| vm.table(count(items), count(fields))).map(drop));
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_newuserdatauv(state: State, size: usize, values: c_int) -> Opaque {
    state.enter(move |vm| {
        let userdata = vm.put_new(move |vm| vm.raw_userdata(size, count(values)))?;
        Ok(super::access::block(userdata))
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_stringtonumber(state: State, text: Text) -> usize {
    state.enter(move |vm| match ciranda_number::parse(text.bytes()) {
        Some(number) => vm.put(number).map(|()| text.bytes().len() + 1),
        None => Ok(0),
    })
}
