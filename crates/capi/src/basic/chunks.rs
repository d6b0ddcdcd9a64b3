//! Loading and dumping chunks.

use std::ffi::c_int;
use std::mem::transmute;
use std::ptr;

use ciranda_bytecode::chunk;
use ciranda_stdlib::{LoadError, Mode};
use ciranda_vm::foreign::CCode;
use ciranda_vm::{Error, Result, Str, Vm};

use super::calls::put_error;
use crate::landing::Callee;
use crate::slots::Slots;
use crate::state::State;
use crate::types::{Opaque, Text, status};

type Reader = unsafe extern "C" fn(State, Opaque, *mut usize) -> Text;
type Writer = unsafe extern "C" fn(State, Text, usize, Opaque) -> c_int;

/// Pushes the function of a chunk, or else a message, and gives the status. [SAFE POINT]
pub(crate) fn load(vm: &mut Vm, source: &[u8], name: &[u8], mode: Text) -> Result<c_int> {
    let mode = mode.get().map_or(Mode::ANY, Mode);
    match ciranda_stdlib::load(vm, source, name, mode, vm.registered_globals()) {
        Ok(function) => vm.put(function).and_then(|()| vm.safe_point()).map(|()| status::OK),
        Err(error) => put_load_error(vm, error, status::SYNTAX_ERROR),
    }
}

/// Pushes the message of `error`. Gives `status`, unless a limit was the cause.
pub(crate) fn put_load_error(vm: &mut Vm, error: LoadError, status: c_int) -> Result<c_int> {
    let message = match error {
        LoadError::Stopped(error) => Err(error),
        error => error.into_message().and_then(|message| vm.put_text(&message)),
    };
    message.map(|_| status).or_else(|error| put_error(vm, error))
}

fn read_all(vm: &mut Vm, state: State, reader: Reader, data: Opaque) -> Result<Vec<u8>> {
    let mut source = Vec::new();
    loop {
        let mut size = 0;
        let arguments =
            [state.as_ptr().addr(), data.addr(), (&raw mut size).expose_provenance(), 0];
        // SAFETY: a reader takes those three, and gives null or that many bytes.
        unsafe {
            let piece =
                state.call(vm, Callee::Callback, transmute::<Reader, CCode>(reader), arguments);
            let piece =
                Text::new(ptr::with_exposed_provenance(piece.map_err(|exit| exit.into_error())?));
            if piece.is_null() || size == 0 {
                return Ok(source);
            }
            source.try_reserve(size).map_err(|_| Error::memory())?;
            source.extend_from_slice(piece.sized(size));
        }
        vm.make_room(source.len())?;
    }
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_load(
    state: State,
    reader: Reader,
    data: Opaque,
    name: Text,
    mode: Text,
) -> c_int {
    state.enter(|vm| {
        let top = vm.top();
        match read_all(vm, state, reader, data) {
            Ok(source) => load(vm, &source, name.get().unwrap_or(b"?"), mode),
            Err(error) => {
                vm.truncate(top);
                put_error(vm, error)
            }
        }
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_dump(
    state: State,
    writer: Writer,
    data: Opaque,
    strip: c_int,
) -> c_int {
    state.enter(|vm| {
        let Some(function) = vm.at(-1).as_function() else { return Ok(1) };
        let Some(prototype) = function.prototype() else { return Ok(1) };
        let bytes =
            chunk::write(function.source().as_ref().map(Str::as_bytes), prototype, strip != 0);
        let arguments =
            [state.as_ptr().addr(), bytes.as_ptr().expose_provenance(), bytes.len(), data.addr()];
        // SAFETY: a writer takes those four.
        let status = unsafe {
            state.call(vm, Callee::Callback, transmute::<Writer, CCode>(writer), arguments)
        };
        status.map(|status| status as c_int).map_err(|exit| exit.into_error())
    })
}
