//! Tools for the scripts of a [`ciranda`] state. They use only its public API.
//!
//! | To | Use |
//! |---|---|
//! | debug from an editor | [`DebugAdapter`] |
//! | find where time goes | [`Profiler::time`] |
//! | find why memory grows | [`Profiler::allocations`], [`HeapSummary`] |
//! | find the lines that tests leave out | [`Coverage`] |
//! | write a command that editors launch | [`Launch`], [`Relay`] |
//!
//! ```
//! let mut lua = ciranda::Lua::new()?;
//! let profiler = ciranda_tools::Profiler::allocations(&mut lua);
//! lua.load("main.lua", "text = ('x'):rep(1e6)")?.call::<()>(&mut lua, ())?;
//! let (stack, bytes) = profiler.stop(&mut lua).stacks().remove(0);
//! assert_eq!(stack, ["main chunk (main.lua)", "main.lua:1", "string.rep"]);
//! assert!(bytes >= 1_000_000);
//! # Ok::<(), ciranda::Error>(())
//! ```

#![forbid(unsafe_code)]

mod coverage;
mod debugger;
mod heap;
mod names;
mod profile;

pub use coverage::{Coverage, FileCoverage, FunctionCoverage, Report};
pub use debugger::{DebugAdapter, Launch, Relay, Stream};
pub use heap::{HeapSummary, Usage};
pub use profile::{Profile, Profiler};
