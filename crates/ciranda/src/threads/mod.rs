//! Several OS threads in one universe: its lock, and their entries.

pub(crate) mod lock;
pub(crate) mod shared;
