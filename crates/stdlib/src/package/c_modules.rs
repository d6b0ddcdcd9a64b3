//! Loading C modules, in a VM that has the C API.

use ciranda_vm::{Call, Decision, Result, Value};

use crate::LoadError;
use crate::c_interface::{LibraryError, c_interface};
use crate::support::arg_bytes;

const NO_C_MODULES: &str = "C modules are not enabled";

/// The function that opens `module` in the library at `path`, or `None` if an `is_optional` one is
/// not there.
pub(super) fn find_opener(
    call: &mut Call,
    module: &[u8],
    path: &[u8],
    is_optional: bool,
) -> Result<Option<Value>> {
    let failure = |reason: String| LoadError::Refused(reason.into()).for_module(module, path);
    let interface = c_interface(call).ok_or_else(|| failure(NO_C_MODULES.into()))?;
    let name: Vec<u8> = module.iter().map(|&byte| if byte == b'.' { b'_' } else { byte }).collect();
    let mut load = |name: &[u8]| (interface.load)(call, path, Some(&[b"luaopen_", name].concat()));
    // A hyphen starts a version, or else ends one as it did up to Lua 5.1.
    let opener = match memchr::memchr(b'-', &name) {
        Some(hyphen) => load(&name[..hyphen]).or_else(|_| load(&name[hyphen + 1..])),
        None => load(&name),
    };
    match opener {
        Ok(opener) => Ok(Some(opener)),
        Err(LibraryError::Symbol(_)) if is_optional => Ok(None),
        Err(LibraryError::Open(reason) | LibraryError::Symbol(reason)) => Err(failure(reason)),
    }
}

/// `package.loadlib(library, function)`
pub(super) fn loadlib(call: &mut Call) -> Result<Decision> {
    let (path, name) = (arg_bytes(call, 1)?, arg_bytes(call, 2)?);
    let name = Some(&name[..]).filter(|name| !name.starts_with(b"*"));
    let (message, stage) = match c_interface(call).map(|it| (it.load)(call, &path, name)) {
        Some(Ok(function)) => return call.ret1(function),
        Some(Err(LibraryError::Open(reason))) => (reason, "open"),
        Some(Err(LibraryError::Symbol(reason))) => (reason, "init"),
        None => (NO_C_MODULES.into(), "absent"),
    };
    let (message, stage) = (call.string(message.as_bytes())?, call.string(stage.as_bytes())?);
    call.ret([Value::NIL, message.into(), stage.into()])
}
