//! The stackless machine: what happens between instructions.
//!
//! 1. Every operation here leaves the running thread's top frame as the next thing to run. Nothing
//!    recurses, except where Rust code calls back in through [`boundary`].
//! 2. Between operations the thread's top is above all its live values, so each is a safe point.
//! 3. [`step`] defines every instruction in full. The interpreter's handlers are shortcuts for its
//!    common cases, and give it the rest.

mod boundary;
mod call_context;
mod calls;
mod catchers;
mod counters;
mod counting;
mod driver;
mod entry;
pub mod foreign;
mod fuel;
mod hooks;
pub mod image;
mod loops;
mod native_stack;
mod observer;
mod probes;
mod sampling;
mod step;
mod switch;
mod task;
mod ticker;
mod unwind;

pub(crate) use boundary::{Reason, host_thread};
pub use call_context::CallContext;
pub use counters::Counters;
pub(crate) use counting::BlockCounting;
pub(crate) use entry::EntryState;
pub use entry::{Entry, UniverseLock};
pub(crate) use fuel::FuelMeter;
pub(crate) use loops::{last_index, start_loop};
pub use native_stack::bytes_left as native_stack_left;
pub use observer::Switch;
pub(crate) use observer::SwitchObserver;
pub(crate) use probes::Probing;
pub use probes::{Prober, Probes, Trap, TrapHandler};
pub(crate) use sampling::Sampling;
pub use sampling::{Activity, SampleObserver};
pub use switch::Status;
pub use task::{Resume, SavedTask, Supervisor, Task, TaskOutcome};
pub(crate) use unwind::Ending;
