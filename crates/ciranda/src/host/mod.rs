//! What a host offers to scripts: functions, async functions and classes.

pub(crate) mod argument;
pub(crate) mod async_function;
pub(crate) mod class;
pub(crate) mod closure;
mod data;
pub(crate) mod declared;
pub(crate) mod definitions;
mod error_object;
pub(crate) mod function;
mod members;
mod mutable_function;
pub(crate) mod scope;
