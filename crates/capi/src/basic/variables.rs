//! Local variables and upvalues, for debuggers.

use std::ffi::c_int;
use std::ptr;

use ciranda_bytecode::Pc;
use ciranda_vm::{Function, Result, Value, Vm};

use super::access::userdata_address;
use super::debug::{ActivationPointer, function_at, name_in};
use crate::slots::Slots;
use crate::state::State;
use crate::types::{Opaque, Text, zero_based};

/// Pushes the value of a variable, if there is one, and gives its name.
fn put_variable(
    vm: &mut Vm,
    owner: Option<Function>,
    variable: Option<(Vec<u8>, Value)>,
) -> Result<Text> {
    let Some((name, value)) = variable else { return Ok(Text::NULL) };
    vm.put(value).map(|()| name_in(vm, owner, &name))
}

/// Pops the value that a variable has been set to, if there was one, and gives its name.
fn pop_value(vm: &mut Vm, owner: Option<Function>, name: Option<Vec<u8>>) -> Text {
    let Some(name) = name else { return Text::NULL };
    vm.discard(1);
    name_in(vm, owner, &name)
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_getlocal(state: State, record: ActivationPointer, n: c_int) -> Text {
    state.enter(|vm| {
        if record.0.is_null() {
            let function = vm.at(-1).as_function();
            let code = function.as_ref().and_then(|function| function.prototype());
            let parameter = code.and_then(|code| {
                code.active_locals(Pc(0)).take(code.parameters.into()).nth(zero_based(n))
            });
            return Ok(parameter.map_or(Text::NULL, |local| name_in(vm, function, &local.name)));
        }
        let Some((thread, level)) = record.level() else { return Ok(Text::NULL) };
        let local = vm.local(thread, level, n.into());
        put_variable(vm, function_at(thread, level), local)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_setlocal(state: State, record: ActivationPointer, n: c_int) -> Text {
    state.read(|vm| {
        let Some((thread, level)) = record.level() else { return Text::NULL };
        let value = vm.at(-1);
        let name = vm.set_local(thread, level, n.into(), value);
        pop_value(vm, function_at(thread, level), name)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_getupvalue(state: State, index: c_int, n: c_int) -> Text {
    state.enter(|vm| {
        let function = vm.at(index).as_function();
        put_variable(vm, function, function.and_then(|function| function.upvalue(zero_based(n))))
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_setupvalue(state: State, index: c_int, n: c_int) -> Text {
    state.read(|vm| {
        let (function, value) = (vm.at(index).as_function(), vm.at(-1));
        let name =
            function.and_then(|function| vm.set_function_upvalue(function, zero_based(n), value));
        pop_value(vm, function, name)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_upvalueid(state: State, index: c_int, n: c_int) -> Opaque {
    state.read(|vm| {
        let id = vm.at(index).as_function().and_then(|function| function.upvalue_id(zero_based(n)));
        id.map_or(ptr::null_mut(), userdata_address)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_upvaluejoin(
    state: State,
    index: c_int,
    n: c_int,
    other_index: c_int,
    other_n: c_int,
) {
    state.read(|vm| {
        if let Some((function, other)) =
            vm.at(index).as_function().zip(vm.at(other_index).as_function())
        {
            vm.join_upvalues(function, zero_based(n), other, zero_based(other_n));
        }
    });
}
