//! Lua 5.4 in pure Rust, built round its coroutines.
//!
//! ```
//! use ciranda::{Cx, Lua};
//!
//! let mut lua = Lua::new()?;
//! lua.define("greet", |_: &mut Cx, name: &str| Ok(format!("Hello, {name}!")))?;
//! let greeting: String = lua.eval("greet('world'):upper()")?;
//! assert_eq!(greeting, "HELLO, WORLD!");
//! # Ok::<(), ciranda::Error>(())
//! ```
//!
//! A [`Lua`] owns a VM. Every operation takes a [`Cx`], which a `Lua` dereferences to and a host
//! function is given. [`Table`], [`Function`], [`Coroutine`] and [`struct@UserData`] are owned handles.
//!
//! | To | Use |
//! |---|---|
//! | run code | [`Cx::eval`], [`Cx::load`], [`Function::call`] |
//! | call Rust from Lua | [`Cx::define`], [`Cx::define_async`], [`Cx::class`], [`Cx::register`] |
//! | share the host's data | [`Cx::set_data`], [`CallOptions::data`], [`Cx::lend`], [`Cx::scope`] |
//! | convert values | [`IntoLua`], [`FromLua`], and `Serde` with the `serde` feature |
//! | run scripts a slice at a time | [`Cx::task`], [`Task::step`] |
//! | run scripts on an async executor | [`Lua::call_async`], [`Cx::spawn`], [`Lua::run`] |
//! | run untrusted scripts | [`Builder`], [`Libs::Safe`], [`Cx::with_options`], [`Interrupt`] |
//! | compile hot code to machine code | the `jit` feature, and `Builder::jit` to choose |
//! | save coroutines, tasks or the whole state | `Cx::persist`, with the `persist` feature |
//! | see which coroutine has control when | [`Cx::set_switch_observer`] |
//! | read frames and locals, set hooks, or build a debugger | [`debug`] |
//! | write a command or a REPL | [`standalone`], [`syntax`] |
//! | share one state among OS threads | [`Lua::share`] |

#![deny(unsafe_code)]

mod boundary;
mod builder;
mod causes;
mod collector;
mod cx;
pub mod debug;
mod error;
mod host;
#[cfg(feature = "jit")]
mod jit;
mod lua;
#[cfg(feature = "macros")]
mod macros;
mod mailbox;
#[cfg(doctest)]
mod misuses;
mod observers;
mod panics;
#[cfg(feature = "persist")]
mod persist;
mod sandbox;
pub mod standalone;
mod state;
pub mod syntax;
mod tasks;
mod threads;
mod time;
mod values;

pub use builder::{Builder, Libs, Template};
pub use collector::CollectorMode;
pub use cx::{Cx, Lent};
pub use either::Either;
pub use error::{Error, ErrorContext, ErrorKind, Frame, Result, Traceback};
pub use host::argument::{HostReturn, Yield};
pub use host::async_function::AsyncCx;
pub use host::class::Class;
pub use host::closure::{HostFn, HostFnMut};
pub use host::declared::{ClassType, Methods};
pub use host::scope::Scope;
#[cfg(feature = "jit")]
pub use jit::Jit;
pub use lua::{LocalLua, Lua};
#[cfg(feature = "macros")]
#[doc(hidden)]
pub use macros::support as __macros;
#[cfg(feature = "macros")]
pub use macros::{FromLua, IntoLua, Trace, UserData, methods};
pub use observers::{Place, Switch};
pub use parking_lot::lock_api;
#[cfg(feature = "persist")]
pub use persist::Persist;
pub use sandbox::limits::Interrupt;
pub use tasks::join::{Join, Remote};
pub use tasks::options::CallOptions;
pub use tasks::task::{Budget, Step, Task};
pub use threads::lock::{FairLock, LockEvent, LockHooks, Observed, RawLock};
pub use threads::shared::{Locked, Shared};
pub use values::convert::multi::{FromLuaMulti, IntoLuaMulti, Variadic};
#[cfg(feature = "serde")]
pub use values::convert::serde::{Serde, SerdeOptions};
pub use values::convert::{FromLua, IntoLua};
pub use values::coroutine::{Coroutine, CoroutineStatus, Resumed, Yields};
pub use values::function::{Function, Source};
pub use values::list::Items;
pub use values::string::LuaString;
pub use values::table::{Pairs, Table};
pub use values::trace::{Trace, Tracer};
pub use values::userdata::{Instance, UserData};
pub use values::{Bytes, Value};
