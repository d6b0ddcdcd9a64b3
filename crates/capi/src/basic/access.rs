//! Reading values from the stack.

use std::ffi::c_int;
use std::mem::transmute;
use std::ptr;

use ciranda_number::{Number, NumberText};
use ciranda_vm::foreign::CCode;
use ciranda_vm::{Kind, Result, Str, Userdata, Value, Vm, is_text};

use crate::slots::Slots;
use crate::state::State;
use crate::types::{CFunction, NO_TYPE, Opaque, Out, Text, type_name};
use crate::{streams, thunks};

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_type(state: State, index: c_int) -> c_int {
    state.enter_after(
        |thread| thread.signed_slot(index).map(Value::type_code),
        move |vm| Ok(vm.get(index).map_or(NO_TYPE, Value::type_code)),
    )
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_typename(_: State, code: c_int) -> Text {
    type_name(code).into()
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_isnumber(state: State, index: c_int) -> c_int {
    state.read(move |vm| vm.to_number(vm.at(index)).is_some().into())
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_isinteger(state: State, index: c_int) -> c_int {
    state.inspect(index, |value| value.as_int().is_some().into())
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_isstring(state: State, index: c_int) -> c_int {
    state.inspect(index, |value| is_text(value).into())
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_iscfunction(state: State, index: c_int) -> c_int {
    state.inspect(index, |value| value.as_function().and_then(|it| it.native()).is_some().into())
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_isuserdata(state: State, index: c_int) -> c_int {
    state.inspect(index, |value| matches!(value.kind(), Kind::Userdata(_) | Kind::Light(_)).into())
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_tonumberx(state: State, index: c_int, is_number: Out<c_int>) -> f64 {
    state.enter_after(
        |thread| {
            thread
                .signed_slot(index)?
                .as_number()
                .map(Number::to_float)
                .inspect(|_| is_number.set(1))
        },
        move |vm| {
            let number = vm.to_number(vm.at(index));
            is_number.set(number.is_some().into());
            Ok(number.map_or(0.0, Number::to_float))
        },
    )
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_tointegerx(state: State, index: c_int, is_integer: Out<c_int>) -> i64 {
    state.enter_after(
        |thread| thread.signed_slot(index)?.as_int().inspect(|_| is_integer.set(1)),
        move |vm| {
            let integer = vm.to_int(vm.at(index));
            is_integer.set(integer.is_some().into());
            Ok(integer.unwrap_or(0))
        },
    )
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_toboolean(state: State, index: c_int) -> c_int {
    state.inspect(index, |value| value.is_truthy().into())
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_tolstring(state: State, index: c_int, length: Out<usize>) -> Text {
    state.enter_after(
        |thread| Some(measured(thread.signed_slot(index)?.as_str()?, length)),
        move |vm| {
            length.set(0);
            Ok(to_string(vm, index)?.map_or(Text::NULL, |string| measured(string, length)))
        },
    )
}

/// The text of `string`, whose length goes to `length`.
#[inline(always)]
pub(crate) fn measured(string: Str, length: Out<usize>) -> Text {
    length.set(string.len());
    string.into()
}

/// The string at `index`. A number there is replaced by its text. [SAFE POINT]
pub(crate) fn to_string(vm: &mut Vm, index: c_int) -> Result<Option<Str>> {
    let Some(number) = vm.at(index).as_number() else { return Ok(vm.at(index).as_str()) };
    let string = vm.retrying(|vm| vm.string(NumberText::new(number).as_bytes()))?;
    vm.set(index, string.into());
    vm.safe_point().map(|()| vm.at(index).as_str())
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_rawlen(state: State, index: c_int) -> u64 {
    state.read(move |vm| match vm.at(index).kind() {
        Kind::Table(table) => vm.raw_len(table) as u64,
        Kind::Str(string) => string.len() as u64,
        Kind::Userdata(userdata) => userdata.raw_bytes().map_or(0, |bytes| bytes.len() as u64),
        _ => 0,
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_tocfunction(state: State, index: c_int) -> Option<CFunction> {
    state.read(move |vm| {
        let value = vm.at(index);
        match value.as_function()?.native()?.c_function() {
            // SAFETY: the code of a native is that of a C function.
            Some(code) => Some(unsafe { transmute::<CCode, CFunction>(code) }),
            None => Some(value.as_native().and_then(thunks::for_native).unwrap_or(thunks::refuse)),
        }
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_touserdata(state: State, index: c_int) -> Opaque {
    state.enter_after(
        |thread| match thread.signed_slot(index)? {
            value if value.as_userdata().is_none() => Some(userdata_address(value)),
            value => Some(value.as_userdata()?.raw_bytes()?.as_ptr().cast()),
        },
        move |vm| Ok(userdata_address(vm.at(index))),
    )
}

/// What C code sees of a userdata of either kind, or null.
#[inline(always)]
pub(crate) fn userdata_address(value: Value) -> Opaque {
    match value.as_userdata() {
        Some(userdata) => block(userdata),
        None => ptr::with_exposed_provenance_mut(value.as_light().unwrap_or(0)),
    }
}

/// The block of a userdata. One that holds a Rust value has a block of no bytes, unless it is a file.
#[inline(always)]
pub(crate) fn block(userdata: Userdata) -> Opaque {
    match userdata.raw_bytes() {
        Some(bytes) => bytes.as_ptr().cast(),
        None => streams::of_file(userdata).unwrap_or_else(|| object_address(userdata.into())),
    }
}

fn object_address(value: Value) -> Opaque {
    ptr::with_exposed_provenance_mut(value.address().unwrap_or(0))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_tothread(state: State, index: c_int) -> Option<State> {
    state.read(move |vm| vm.at(index).as_thread().map(|thread| State::of(vm, thread)))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_topointer(state: State, index: c_int) -> Opaque {
    state.read(move |vm| {
        let value = vm.at(index);
        match (value.kind(), value.as_native()) {
            (Kind::Userdata(_) | Kind::Light(_), _) => userdata_address(value),
            (Kind::Thread(thread), _) => State::of(vm, thread).as_ptr(),
            (_, Some(native)) => match native.c_function() {
                Some(code) => code as Opaque,
                None => ptr::from_ref(native).cast_mut().cast(),
            },
            _ => object_address(value),
        }
    })
}
