//! Looking into running scripts: frames and their variables, hooks, and what tools are built on.
//!
//! The crate `ciranda-tools` has a debug adapter, a profiler and coverage, which use only this.
//!
//! | To | Use |
//! |---|---|
//! | read the stack, and read or change variables | [`Cx::frames`], [`StackFrame`], [`Function::upvalues`] |
//! | hear of lines, calls and returns | [`Cx::set_hook`] |
//! | stop at chosen lines and at errors, at no cost to other code | [`Cx::attach_debugger`] |
//! | list the tasks | [`Cx::live_tasks`] |
//! | count the runs of each line | [`Cx::count_lines`] |
//! | find where time and memory go | [`Cx::sample_time`], [`Cx::sample_allocations`], [`Cx::heap`] |

mod code;
mod counts;
mod debugger;
mod frames;
mod heap;
mod hooks;
mod instruments;
mod names;
mod sampling;
mod tasks;

pub use code::{Code, Point, PointKind};
pub use counts::{FunctionCounts, LineCounts};
pub use debugger::{Action, Debugger, DebuggerWaker, Event, ReportedErrors};
pub use frames::{StackFrame, Variable};
pub use heap::{Heap, HeapObject, Reference};
pub use hooks::{HookEvent, HookEvents};
pub use sampling::{Sample, SampledFunction};
pub use tasks::{TaskId, TaskInfo};

#[cfg(doc)]
use crate::{Cx, Function};

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
