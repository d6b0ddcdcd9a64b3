//! Checking the arguments of a C function.

use std::ffi::c_int;

use ciranda_number::Number;
use ciranda_vm::{Error, Event, Kind, Result, Str, Value, Vm};

use crate::basic::access::{measured, to_string};
use crate::basic::stack::has_room;
use crate::slots::Slots;
use crate::state::State;
use crate::types::{NO_TYPE, Out, Text, type_name};

/// "bad argument #1 to 'f' (`complaint`)".
#[cold]
fn argument_error(vm: &Vm, index: c_int, complaint: &[u8]) -> Error {
    let Some(frame) = vm.frame(vm.current_thread(), 0) else {
        return Error::message(
            [format!("bad argument #{index} (").as_bytes(), complaint, b")"].concat(),
        );
    };
    let is_method = frame.name.as_ref().is_some_and(|variable| variable.kind == "method");
    let name = frame.name.map(|variable| variable.name).or_else(|| vm.library_name(frame.function));
    let name = name.as_deref().unwrap_or(b"?");
    Error::message(match index - c_int::from(is_method) {
        0 if is_method => [b"calling '", name, b"' on bad self (", complaint, b")"].concat(),
        n => [format!("bad argument #{n} to '").as_bytes(), name, b"' (", complaint, b")"].concat(),
    })
}

/// "bad argument #1 to 'f' (`expected` expected, got nil)".
#[cold]
pub(crate) fn type_error(vm: &Vm, index: c_int, expected: &[u8]) -> Error {
    let value = vm.get(index);
    let own_name = value.and_then(|value| vm.metamethod(value, Event::Name)?.as_str());
    let actual = match (&own_name, value.map(|value| value.kind())) {
        (Some(name), _) => name.as_bytes(),
        (_, Some(Kind::Light(_))) => b"light userdata",
        _ => type_name(value.map_or(NO_TYPE, Value::type_code)).to_bytes(),
    };
    argument_error(vm, index, &[expected, b" expected, got ", actual].concat())
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_argerror(state: State, index: c_int, complaint: Text) -> c_int {
    state.enter(|vm| Err(argument_error(vm, index, complaint.get().unwrap_or(b"(null)"))))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_typeerror(state: State, index: c_int, expected: Text) -> c_int {
    state.enter(|vm| Err(type_error(vm, index, expected.bytes())))
}

fn number(vm: &mut Vm, index: c_int) -> Result<Number> {
    vm.to_number(vm.at(index)).ok_or_else(|| type_error(vm, index, b"number"))
}

fn integer(vm: &mut Vm, index: c_int) -> Result<i64> {
    let integer = number(vm, index)?.to_int();
    integer.ok_or_else(|| argument_error(vm, index, b"number has no integer representation"))
}

fn string(vm: &mut Vm, index: c_int) -> Result<Str> {
    to_string(vm, index)?.ok_or_else(|| type_error(vm, index, b"string"))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_checknumber(state: State, index: c_int) -> f64 {
    state.enter_after(
        |thread| thread.signed_slot(index)?.as_number().map(Number::to_float),
        move |vm| number(vm, index).map(Number::to_float),
    )
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_optnumber(state: State, index: c_int, default: f64) -> f64 {
    state.enter(
        move |vm| {
            if vm.at(index).is_nil() { Ok(default) } else { Ok(number(vm, index)?.to_float()) }
        },
    )
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_checkinteger(state: State, index: c_int) -> i64 {
    state.enter_after(|thread| thread.signed_slot(index)?.as_int(), move |vm| integer(vm, index))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_optinteger(state: State, index: c_int, default: i64) -> i64 {
    state.enter(move |vm| if vm.at(index).is_nil() { Ok(default) } else { integer(vm, index) })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_checklstring(state: State, index: c_int, length: Out<usize>) -> Text {
    state.enter_after(
        |thread| Some(measured(thread.signed_slot(index)?.as_str()?, length)),
        move |vm| Ok(measured(string(vm, index)?, length)),
    )
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_optlstring(
    state: State,
    index: c_int,
    default: Text,
    length: Out<usize>,
) -> Text {
    state.enter(move |vm| {
        if vm.at(index).is_nil() {
            length.set(default.bytes().len());
            return Ok(default);
        }
        Ok(measured(string(vm, index)?, length))
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_checkoption(
    state: State,
    index: c_int,
    default: Text,
    options: *const Text,
) -> c_int {
    state.enter(|vm| {
        let takes_default = !default.is_null() && vm.at(index).is_nil();
        let name = if takes_default { default } else { string(vm, index)?.into() };
        // SAFETY: the caller gives a list that ends with null, and reading stops there.
        let options = (0..).map(|position| unsafe { options.add(position).read() });
        let position = options.take_while(|option| !option.is_null()).position(|it| it == name);
        let complaint = || [b"invalid option '", name.bytes(), b"'"].concat();
        position
            .map(|position| position as c_int)
            .ok_or_else(|| argument_error(vm, index, &complaint()))
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_checktype(state: State, index: c_int, code: c_int) {
    state.enter_after(
        |thread| (thread.signed_slot(index)?.type_code() == code).then_some(()),
        move |vm| match vm.get(index).map_or(NO_TYPE, Value::type_code) == code {
            true => Ok(()),
            false => Err(type_error(vm, index, type_name(code).to_bytes())),
        },
    );
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_checkany(state: State, index: c_int) {
    state.enter(move |vm| {
        vm.get(index).map(drop).ok_or_else(|| argument_error(vm, index, b"value expected"))
    });
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_checkstack(state: State, extra: c_int, purpose: Text) {
    state.enter(move |vm| match has_room(vm, extra) {
        true => Ok(()),
        false => Err(Error::message(match purpose.get() {
            Some(purpose) => [b"stack overflow (", purpose, b")"].concat(),
            None => b"stack overflow".into(),
        })),
    });
}
