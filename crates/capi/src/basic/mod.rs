//! The functions of `lua.h`. The manual of Lua 5.4 says what each does.

pub(crate) mod access;
pub(crate) mod calls;
pub(crate) mod chunks;
pub(crate) mod collector;
pub(crate) mod debug;
pub(crate) mod format;
pub(crate) mod hooks;
pub(crate) mod operators;
pub(crate) mod push;
pub(crate) mod stack;
pub(crate) mod states;
pub(crate) mod tables;
pub(crate) mod threads;
pub(crate) mod variables;
pub(crate) mod warnings;
