//! The scheduler of a VM's tasks. [`step`] is the one function that runs them.
//!
//! Internal to Ciranda: its interface may change in any release, and callers keep the rules of
//! [`ciranda_vm`].
//!
//! 1. A [`Task`] is one record in the Lua heap, which is also the object that scripts hold. It is
//!    rooted from its start to its end.
//! 2. A task that the host starts founds a *family*, and the tasks that it spawns join it. A
//!    family's ready tasks run first in, first out, and switch only when they wait. Only one that a
//!    script cancels, or whose group has news for it, goes ahead.
//! 3. A family is *stepped* while the host advances its founder itself. The others are the
//!    *background*.
//! 4. What a task waits for is data: a `Wait`. Nothing is handed to a task while it waits, so
//!    cancelling it loses nothing.
//! 5. A task ends only by running, so no queue holds one that is gone.

#![forbid(unsafe_code)]

mod alarm;
mod cancel;
mod clock;
mod context;
mod driver;
mod embedder;
mod family;
mod inbox;
mod lifecycle;
pub mod listing;
pub mod mutex;
mod queue;
mod run;
pub mod saved;
mod scheduler;
mod shutdown;
mod step;
mod task;
pub mod wait;

pub use cancel::{CANCELLED, cancel, clean_up, is_kill_under_way, read_inbox};
pub use clock::{TimerId, now, set_timer, start_clock};
pub use driver::Driver;
pub use embedder::{Embedder, Hooks, TaskError};
pub use inbox::Inbox;
pub use lifecycle::{
    Outcome, create, on_end, push_results, start, start_family, wake_at_end, watch,
};
pub use queue::{Ticket, WaitQueue};
pub use scheduler::{Scheduler, install, is_installed, scheduler, scheduler_ref};
pub use shutdown::{exit, shut_down};
pub use step::{Halt, Plan, is_turn_over, step};
pub use task::{State, Task, TaskKey};
