//! Registering modules, and opening the standard libraries.

use std::ffi::{CStr, c_int};

use ciranda_vm::{Result, Value, Vm};

use crate::basic::push::{lua_pushboolean, lua_pushcclosure};
use crate::basic::stack::{lua_absindex, lua_pushvalue, lua_settop};
use crate::basic::tables::{get_field, lua_setfield, set_field};
use crate::slots::Slots;
use crate::state::State;
use crate::types::{CFunction, Text};

/// `luaL_Reg`
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Entry {
    name: Text,
    function: Option<CFunction>,
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_setfuncs(state: State, entries: *const Entry, upvalues: c_int) {
    let table = lua_absindex(state, -upvalues - 1);
    // SAFETY: the caller gives a list that ends with a null name, and reading stops there.
    let entries = (0..).map(|position| unsafe { entries.add(position).read() });
    for entry in entries.take_while(|entry| !entry.name.is_null()) {
        match entry.function {
            Some(function) => {
                (1..=upvalues).for_each(|offset| lua_pushvalue(state, table + offset));
                lua_pushcclosure(state, function, upvalues);
            }
            None => lua_pushboolean(state, 0),
        }
        lua_setfield(state, table, entry.name);
    }
    lua_settop(state, table);
}

/// Pushes the table `owner[name]`, and returns whether it was there or had to be made.
fn put_subtable(state: State, vm: &mut Vm, owner: Value, name: Text) -> Result<bool> {
    if let Some(table) = get_field(state, vm, owner, name)?.as_table() {
        return vm.put(table).map(|()| true);
    }
    let table = vm.put_new(|vm| vm.table(0, 0))?;
    vm.put(table)?;
    set_field(state, vm, owner, name).map(|()| false)
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_getsubtable(state: State, index: c_int, name: Text) -> c_int {
    state.enter(|vm| put_subtable(state, vm, vm.at(index), name).map(c_int::from))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_requiref(
    state: State,
    name: Text,
    open: CFunction,
    is_global: c_int,
) {
    state.enter(|vm| {
        put_subtable(state, vm, vm.registry().into(), c"_LOADED".into())?;
        let mut module = get_field(state, vm, vm.at(-1), name)?;
        if !module.is_truthy() {
            let argument = state.string(vm, name)?;
            module =
                vm.call_values(&[state.universe().natives.get(open).into(), argument.into()])?;
            vm.put(module)?;
            vm.put(module)?;
            set_field(state, vm, vm.at(-3), name)?;
            module = vm.pop();
        }
        vm.set(-1, module);
        if is_global != 0 {
            vm.put(module)?;
            set_field(state, vm, vm.registered_globals(), name)?;
        }
        Ok(())
    });
}

fn open(state: State, name: &'static str) -> c_int {
    state.enter(|vm| vm.put_new(|vm| ciranda_stdlib::open_library(vm, name)).map(|_| 1))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaopen_base(state: State) -> c_int {
    open(state, "_G")
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaopen_package(state: State) -> c_int {
    state.read(|vm| {
        if vm.raw_get_field(vm.registry(), "LUA_NOENV").is_truthy() {
            ciranda_stdlib::ignore_environment(vm);
        }
    });
    open(state, "package")
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaopen_coroutine(state: State) -> c_int {
    open(state, "coroutine")
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaopen_table(state: State) -> c_int {
    open(state, "table")
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaopen_io(state: State) -> c_int {
    open(state, "io")
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaopen_os(state: State) -> c_int {
    open(state, "os")
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaopen_string(state: State) -> c_int {
    open(state, "string")
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaopen_math(state: State) -> c_int {
    open(state, "math")
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaopen_utf8(state: State) -> c_int {
    open(state, "utf8")
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaopen_debug(state: State) -> c_int {
    open(state, "debug")
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_openlibs(state: State) {
    const LIBRARIES: [(&CStr, CFunction); 10] = [
        (c"_G", luaopen_base),
        (c"package", luaopen_package),
        (c"coroutine", luaopen_coroutine),
        (c"table", luaopen_table),
        (c"io", luaopen_io),
        (c"os", luaopen_os),
        (c"string", luaopen_string),
        (c"math", luaopen_math),
        (c"utf8", luaopen_utf8),
        (c"debug", luaopen_debug),
    ];
    for &(name, open) in &LIBRARIES {
        luaL_requiref(state, name.into(), open, 1);
        lua_settop(state, -2);
    }
}
