//! Tasks: calls that can await and be preempted.
//!
//! The [`scheduler`] says which runs next and the [`runner`] runs it, for a host's own step
//! ([`task`]) or for a [`driver`], which delivers results through a [`join`].

pub(crate) mod alarm;
mod driver;
pub(crate) mod join;
pub(crate) mod runner;
pub(crate) mod scheduler;
mod slab;
pub(crate) mod task;
mod waker;
