//! Tests of the embedding API, through its public interface.

mod async_tasks;
mod classes;
mod coroutines;
mod errors;
mod examples;
mod host_functions;
mod mutexes;
mod runaways;
mod sandbox;
mod serde;
mod stepping;
mod support;
mod threads;
mod values;
