//! Making a state, and loading chunks from memory and from files.

use std::ffi::c_int;
use std::io::{self, Write};
use std::ptr;

use ciranda_stdlib::{file_chunk, read_chunk_file, report_warnings};

use crate::allocator::allocate;
use crate::basic::chunks::{load, put_load_error};
use crate::basic::states::lua_newstate;
use crate::slots::Slots;
use crate::state::State;
use crate::types::{Text, status};

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_newstate() -> Option<State> {
    let state = lua_newstate(allocate, ptr::null_mut())?;
    state.universe().panic.set(Some(report_panic));
    state.read(|vm| report_warnings(vm, false));
    Some(state)
}

extern "C" fn report_panic(state: State) -> c_int {
    state.read(|vm| {
        let message = vm.at(-1).as_str();
        let message =
            message.as_ref().map_or(&b"error object is not a string"[..], |it| it.as_bytes());
        let report = [b"PANIC: unprotected error in call to Lua API (", message, b")\n"].concat();
        // The process is about to end, with nowhere to report a failure.
        io::stderr().write_all(&report).ok();
        0
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_loadbufferx(
    state: State,
    source: Text,
    length: usize,
    name: Text,
    mode: Text,
) -> c_int {
    // SAFETY: the caller gives that many bytes.
    state.enter(|vm| load(vm, unsafe { source.sized(length) }, name.get().unwrap_or(b"?"), mode))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_loadstring(state: State, source: Text) -> c_int {
    state.enter(|vm| load(vm, source.bytes(), source.bytes(), Text::NULL))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_loadfilex(state: State, path: Text, mode: Text) -> c_int {
    state.enter(|vm| match read_chunk_file(vm, path.get()) {
        Ok((name, contents)) => load(vm, file_chunk(&contents), &name, mode),
        Err(error) => put_load_error(vm, error, status::FILE_ERROR),
    })
}
