//! Confining scripts: the limits that stop them, and environments that keep them apart.

mod environment;
pub(crate) mod limits;
mod modules;
