//! What depends on the processor and on the format of executables.

pub(crate) mod exports;
pub(crate) mod jump;
pub(crate) mod variadic;
