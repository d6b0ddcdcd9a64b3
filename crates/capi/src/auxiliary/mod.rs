//! The functions of `lauxlib.h` and `lualib.h`. The manual of Lua 5.4 says what each does.

pub(crate) mod arguments;
pub(crate) mod buffers;
pub(crate) mod errors;
pub(crate) mod libraries;
pub(crate) mod loading;
pub(crate) mod metatables;
pub(crate) mod references;
