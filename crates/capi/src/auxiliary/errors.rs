//! Raising errors, and reporting those of the system.

use std::ffi::c_int;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use ciranda_stdlib::support::{return_exit_status, return_outcome};
use ciranda_vm::{Call, Decision, Error, Result};

use crate::basic::format::expand;
use crate::slots::Slots;
use crate::state::State;
use crate::system::variadic::{Arguments, forward_variadic};
use crate::types::{Text, VERSION};

/// `LUAL_NUMSIZES` for 64-bit integers and floats.
const NUMBER_SIZES: usize = 16 * size_of::<i64>() + size_of::<f64>();

extern "C" fn raise_formatted(state: State, format: Text, arguments: *mut Arguments) -> c_int {
    // SAFETY: the caller gives the arguments that its format names.
    state.enter(|_| Err(Error::message(unsafe { expand(format.bytes(), arguments) }?)))
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_error() {
    forward_variadic!(raise_formatted)
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_where(state: State, level: c_int) {
    state.enter(|vm| vm.put_text(&vm.position(level as u32 as usize)).map(drop));
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_traceback(state: State, subject: State, message: Text, level: c_int) {
    state.enter(|vm| {
        let mut text = message.get().map_or_else(Vec::new, |message| [message, b"\n"].concat());
        text.extend(vm.traceback(subject.thread(), level as u32 as usize).to_bytes());
        vm.put_text(&text).map(drop)
    });
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_checkversion_(state: State, version: f64, number_sizes: usize) {
    state.enter(|_| match (version, number_sizes) {
        (VERSION, NUMBER_SIZES) => Ok(()),
        (_, NUMBER_SIZES) => Err(Error::message(format!(
            "version mismatch: app. needs {version:.1}, Lua core provides {VERSION:.1}"
        ))),
        _ => Err(Error::message("core and library have incompatible numeric types")),
    });
}

/// Pushes what a function of the library returns, and counts it.
fn put_results(state: State, results: impl Fn(&mut Call) -> Result<Decision> + Copy) -> c_int {
    state.enter(|vm| {
        let top = vm.top();
        let _ = vm.retrying(|vm| results(vm.as_call()))?;
        Ok((vm.top() - top) as c_int)
    })
}

fn errno() -> c_int {
    io::Error::last_os_error().raw_os_error().unwrap_or(0)
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_fileresult(state: State, has_succeeded: c_int, path: Text) -> c_int {
    let code = errno();
    put_results(state, |call| {
        let outcome = match (has_succeeded, code) {
            (0, 0) => Err(io::Error::other("(no extra info)")),
            (0, _) => Err(io::Error::from_raw_os_error(code)),
            _ => Ok(()),
        };
        return_outcome(call, outcome, path.get())
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_execresult(state: State, status: c_int) -> c_int {
    if status != 0 && errno() != 0 {
        return luaL_fileresult(state, 0, Text::NULL);
    }
    put_results(state, |call| return_exit_status(call, Ok(ExitStatus::from_raw(status))))
}
