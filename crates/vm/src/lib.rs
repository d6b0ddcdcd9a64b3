//! The Lua virtual machine: values, heap, tables, threads and the interpreter.
//!
//! Internal to Ciranda: its interface may change in any release, and it is sound only for callers
//! that keep this rule:
//!
//! **A handle ([`Value`], [`Table`], [`Str`] and so on) belongs to the [`Vm`] that made it, and
//! lasts until that VM's next safe point unless the collector can reach it**: from a stack slot, an
//! [`Anchor`] or another reachable object. The heap never moves. The methods that are safe points
//! say so; nothing else collects, so a native function holds values with no rooting.
//! Debug builds check this: see `collector/rooting.rs`.

mod api;
pub mod builtins;
mod collector;
mod debug;
mod error;
mod event;
mod heap;
mod interpreter;
pub mod limits;
mod machine;
mod native;
mod object;
mod operations;
mod table;
pub mod tier;
mod value;
mod vm;

pub use api::{Call, InPlaceCall, OpenRequest, Returned};
#[cfg(feature = "stress")]
pub use collector::stress::Stress;
pub use collector::{Anchor, CollectorSettings, FindAnchors, HeldAnchors};
pub use debug::{FrameInfo, HeapObject, Level, Reference, TraceFrame, Traceback};
pub use error::{Error, ErrorKind, Kill, Result};
pub use event::Event;
pub use interpreter::DirectCall;
pub use limits::MAX_STRING_LENGTH;
pub use machine::{Activity, Counters, Prober, Probes, SampleObserver, Trap, TrapHandler};
pub use machine::{
    CallContext, Entry, Resume, SavedTask, Status, Supervisor, Switch, Task, TaskOutcome,
    UniverseLock,
};
pub use machine::{foreign, image, native_stack_left};
pub use native::{
    Builtin, CheckedFrame, Decision, FrameError, FrameForm, Frameless, InPlace, Native,
    NativeRegistry, OnResult, Resumption, SavedFrame, SavedState, StateForm, Then,
};
pub use object::{Function, Hook, Str, Thread, Userdata};
pub use operations::{Lookup, MetaCall, is_text};
pub use table::Table;
pub use value::{Kind, Value};
pub use vm::{HasVm, MAIN_THREAD_KEY, Vm};

/// Whether this build's handlers jump straight to each other, rather than return to a loop.
pub const TAIL_DISPATCH: bool = cfg!(tail_dispatch);

/// Whether there is an operating system, with a clock, files and threads.
pub const HAS_SYSTEM: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

/// Whether this is a build for testing the VM, with the feature `stress`.
pub const IS_STRESSED: bool = cfg!(feature = "stress");
