//! The interpreter: the linked form of code, and the handlers that run it.
//!
//! 1. A linked instruction stands for the portable one at the same position. When it first runs, it
//!    records [`feedback`] on its values, and [`learn`]s the handler for that. A handler checks
//!    that the values still fit.
//! 2. A handler does a common case or nothing. With any other it leaves through [`Exit::SlowPath`],
//!    and the machine does the whole instruction. That covers errors, growth and running out of
//!    fuel. Both ways cost the same fuel, so a script's total does not depend on where slices end.
//! 3. The running thread's `frame` is stale while handlers run, and so is its `top`, except between
//!    an instruction with open results and the one that takes them. Nothing here collects.
//! 4. A handler ends by calling the next, and that call must become a jump. So it holds nothing
//!    that needs dropping and lends out none of its locals. Work that needs either is
//!    [`out_of_line`].

mod arith;
mod baseline;
mod builtins;
mod calls;
mod checkpoints;
mod closing;
mod code;
mod compare;
mod compiled;
mod construct;
mod coroutines;
mod direct;
mod dispatch;
mod feedback;
mod fusion;
mod get;
mod host;
mod intercept;
mod learn;
mod loops;
mod members;
mod moves;
mod natives;
mod operand;
mod out_of_line;
#[cfg(tail_dispatch)]
mod pairs;
mod prediction;
mod returns;
mod set;
mod varargs;

pub use baseline::LearntInstruction;
pub(crate) use builtins::shortcut_of;
pub use calls::VALUES_PER_FUEL;
pub(crate) use code::{Code, Ip, Linked};
pub(crate) use compare::LONGEST_FREE_COMPARISON;
pub(crate) use compiled::run_instruction;
pub(crate) use construct::Sample;
pub(crate) use coroutines::try_finish;
pub use direct::DirectCall;
pub(crate) use direct::start_directly;
pub(crate) use dispatch::{Exit, run};
pub(crate) use feedback::inputs;
pub use feedback::{Feedback, Target};
pub(crate) use host::{try_call, try_resume, try_run_call};
pub(crate) use intercept::{Intercept, Reasons};
pub(crate) use loops::cursor_of;
pub(crate) use members::Member;
pub(crate) use natives::{conclude_in_driver, start_native};
pub(crate) use returns::{deliver_many, leave};

/// Keeps the optimiser from unrolling the loop, or flattening the branch, that this is in.
#[inline(always)]
pub(crate) fn optimiser_fence() {
    #[cfg(tail_dispatch)]
    // SAFETY: there is no instruction to go wrong.
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}
