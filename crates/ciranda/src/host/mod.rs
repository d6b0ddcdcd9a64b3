//! What a host offers to scripts: functions, async functions and classes.

pub(crate) mod argument;
pub(crate) mod async_function;
pub(crate) mod class;
pub(crate) mod definitions;
pub(crate) mod function;
