//! Tests of the embedding API, through its public interface.

#![allow(clippy::unit_arg, reason = "`Ok(effect())` keeps a host function to one line")]

mod async_tasks;
mod call_options;
mod classes;
mod cleanup;
mod conversions;
mod coroutines;
mod crafted;
mod deadlines;
mod errors;
mod examples;
mod fuel;
mod functions;
mod host_functions;
mod lists;
mod macros;
mod modules;
mod mutexes;
mod round_trips;
mod runaways;
mod sandbox;
mod scopes;
mod serde;
mod stepping;
mod support;
mod threads;
mod tracing;
mod unlocked_library;
mod values;
