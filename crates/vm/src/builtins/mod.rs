//! The standard functions that are part of the machine: the interpreter makes their frames, or
//! knows them by identity. The libraries put them in their tables.

mod coroutine;
mod entries;
mod iteration;
mod protected;
mod read_only;

pub use coroutine::{ABORT, CLOSE, COROUTINE, COROUTINE_CLOSURES, RESUME, THROW};
pub(crate) use coroutine::{WRAPPED, YIELD};
pub(crate) use entries::function_for_entries;
pub use iteration::{IPAIRS_STEP, NEXT};
pub use protected::{PCALL, XPCALL};
