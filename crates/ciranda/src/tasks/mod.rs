//! Tasks: calls that can await and be preempted.
//!
//! The crate `ciranda-scheduler` runs them, and [`embedder`] is what it knows of a state. A host
//! steps a [`task`] itself, or has a [`driver`] run it and gets its result through a [`join`].

mod driver;
mod embedder;
pub(crate) mod join;
pub(crate) mod options;
mod settings;
pub(crate) mod task;
