//! Several OS threads in one universe: its lock, their entries, and the mutex of scripts.

pub(crate) mod lock;
pub(crate) mod mutex;
pub(crate) mod shared;
