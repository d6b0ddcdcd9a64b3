//! The types and constants of the headers.
//!
//! Only C code makes a [`Text`] or an [`Out`], and the manual says what it must pass. So their
//! methods are safe, and so are most functions of the API.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use ciranda_vm::{Str, Value};

use crate::state::State;

pub(crate) type CFunction = unsafe extern "C" fn(State) -> c_int;
pub(crate) type KFunction = unsafe extern "C" fn(State, c_int, isize) -> c_int;
pub(crate) type Opaque = *mut c_void;

/// `LUA_REGISTRYINDEX`. The indices of upvalues lie below it.
pub(crate) const REGISTRY_INDEX: c_int = -1_001_000;
/// `LUA_VERSION_NUM`
pub(crate) const VERSION: f64 = 504.0;

/// The status codes.
pub(crate) mod status {
    use std::ffi::c_int;

    pub(crate) const OK: c_int = 0;
    pub(crate) const YIELD: c_int = 1;
    pub(crate) const RUNTIME_ERROR: c_int = 2;
    pub(crate) const SYNTAX_ERROR: c_int = 3;
    pub(crate) const MEMORY_ERROR: c_int = 4;
    pub(crate) const HANDLER_ERROR: c_int = 5;
    pub(crate) const FILE_ERROR: c_int = 6;
}

/// `LUA_TNONE`
pub(crate) const NO_TYPE: c_int = -1;
/// `LUA_TNIL`
pub(crate) const NIL_TYPE: c_int = 0;

/// The name of the type with this code.
pub(crate) fn type_name(code: c_int) -> &'static CStr {
    const NAMES: [&CStr; 9] = [
        c"nil",
        c"boolean",
        c"userdata",
        c"number",
        c"string",
        c"table",
        c"function",
        c"userdata",
        c"thread",
    ];
    NAMES.get(code as usize).unwrap_or(&c"no value")
}

/// A light userdata.
#[inline(always)]
pub(crate) fn light(pointer: Opaque) -> Value {
    Value::light(pointer.expose_provenance())
}

/// A count from C, where a negative one means none.
#[inline(always)]
pub(crate) fn count(number: c_int) -> usize {
    number.max(0) as usize
}

/// The index of a position that counts from 1. Anything before the first is past every end.
#[inline(always)]
pub(crate) fn zero_based(position: c_int) -> usize {
    (position as usize).wrapping_sub(1)
}

/// A `const char *`: null, or a string that lasts while the function that was given it runs.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Text(*const c_char);

impl Text {
    pub(crate) const NULL: Text = Text(ptr::null());

    /// # Safety
    /// `pointer` must be null, or a C string that outlives the result.
    pub(crate) unsafe fn new(pointer: *const c_char) -> Text {
        Text(pointer)
    }

    /// The bytes before the first zero.
    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&[u8]> {
        // SAFETY: it is a C string, by the type's rule.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    /// As [`Text::get`], with null as the empty string.
    #[inline(always)]
    pub(crate) fn bytes(&self) -> &[u8] {
        self.get().unwrap_or_default()
    }

    /// The first `length` bytes, which may include zeros.
    ///
    /// # Safety
    /// There must be that many.
    #[inline(always)]
    pub(crate) unsafe fn sized(&self, length: usize) -> &[u8] {
        // SAFETY: passed on from the caller.
        if length == 0 { b"" } else { unsafe { std::slice::from_raw_parts(self.0.cast(), length) } }
    }

    #[inline(always)]
    pub(crate) fn address(self) -> usize {
        self.0.addr()
    }

    #[inline(always)]
    pub(crate) fn is_null(self) -> bool {
        self.0.is_null()
    }
}

impl PartialEq for Text {
    /// Whether both are strings with the same bytes.
    #[inline(always)]
    fn eq(&self, other: &Text) -> bool {
        // SAFETY: both are C strings, by the type's rule.
        !self.is_null() && !other.is_null() && unsafe { libc::strcmp(self.0, other.0) } == 0
    }
}

impl From<&'static CStr> for Text {
    fn from(text: &'static CStr) -> Text {
        Text(text.as_ptr())
    }
}

impl From<Str> for Text {
    /// It lasts as long as the string does.
    #[inline(always)]
    fn from(string: Str) -> Text {
        Text(string.as_bytes_with_nul().as_ptr().cast())
    }
}

/// Where C code wants a second result, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Out<T>(*mut MaybeUninit<T>);

impl<T> Out<T> {
    #[inline(always)]
    pub(crate) fn set(self, value: T) {
        // SAFETY: it is null or points at room for a `T`, by the module's rule.
        if let Some(place) = unsafe { self.0.as_mut() } {
            place.write(value);
        }
    }
}
