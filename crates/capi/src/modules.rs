//! Opening shared libraries, for `require` and `package.loadlib`.

use std::ffi::{CStr, CString, c_void};
use std::ptr::NonNull;
use std::sync::LazyLock;

use ciranda_stdlib::{CInterface, LibraryError};
use ciranda_vm::{Value, Vm};

use crate::system::exports;
use crate::types::CFunction;
use crate::universe::Universe;
use crate::{streams, symbols};

/// Lets the scripts of `vm` load C modules.
pub(crate) fn enable(vm: &mut Vm) {
    let (stream_of, take_closer) = (streams::stream_of, streams::take_closer);
    ciranda_stdlib::set_c_interface(vm, CInterface { load, stream_of, take_closer });
}

/// A shared library that a VM has open.
pub(crate) struct Library {
    path: CString,
    handle: NonNull<c_void>,
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: the handle is from `dlopen`, and the VM that ran its code is gone.
        unsafe { libc::dlclose(self.handle.as_ptr()) };
    }
}

fn last_error() -> String {
    // SAFETY: the message lasts until this thread's next call of the linker.
    let message =
        unsafe { NonNull::new(libc::dlerror()).map(|text| CStr::from_ptr(text.as_ptr())) };
    message.map_or("the symbol is null".into(), |text| text.to_string_lossy().into_owned())
}

/// Opens a library. Later ones can use the symbols of one that `is_global`.
pub(crate) fn open_library(path: &CStr, is_global: bool) -> Result<Library, String> {
    let scope = if is_global { libc::RTLD_GLOBAL } else { libc::RTLD_LOCAL };
    // SAFETY: whoever enabled C modules has vouched for their code.
    let handle = NonNull::new(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | scope) });
    Ok(Library { path: path.into(), handle: handle.ok_or_else(last_error)? })
}

/// The function `symbol` of the library at `path`. With no symbol, it only makes the library's
/// symbols global, and gives `true`.
fn load(vm: &mut Vm, path: &[u8], symbol: Option<&[u8]>) -> Result<Value, LibraryError> {
    static EXPORTED: LazyLock<Result<(), String>> =
        LazyLock::new(|| exports::export(&symbols::all()));
    let unexported = |reason| LibraryError::Open(format!("cannot export the C API: {reason}"));
    EXPORTED.as_ref().map_err(unexported)?;
    streams::take_over_input();
    streams::share_output(vm, false);

    let path = CString::new(path).map_err(|error| LibraryError::Open(error.to_string()))?;
    let universe = Universe::of(vm);
    let mut libraries = universe.libraries.borrow_mut();
    // Opening it again is what makes its symbols global.
    let library = open_library(&path, symbol.is_none()).map_err(LibraryError::Open)?;
    let handle = library.handle;
    if !libraries.iter().any(|open| open.path == path) {
        // The last to be opened is the first to be closed.
        libraries.insert(0, library);
        // Modules keep the state that opened them, which they take to be the main thread's.
        vm.anchor(vm.current_thread().into());
    }
    let Some(symbol) = symbol else { return Ok(Value::TRUE) };
    let symbol = CString::new(symbol).map_err(|error| LibraryError::Symbol(error.to_string()))?;
    // SAFETY: the library is open, and whoever enabled C modules has vouched for what scripts name.
    let function: Option<CFunction> =
        unsafe { std::mem::transmute(libc::dlsym(handle.as_ptr(), symbol.as_ptr())) };
    let function = function.ok_or_else(|| LibraryError::Symbol(last_error()))?;
    Ok(universe.natives.get(function).into())
}
