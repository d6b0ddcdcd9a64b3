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
//! function is given. [`Table`], [`Function`], [`Coroutine`] and [`UserData`] are owned handles.
//!
//! | To | Use |
//! |---|---|
//! | run code | [`Cx::eval`], [`Cx::load`], [`Function::call`] |
//! | call Rust from Lua | [`Cx::define`], [`Cx::define_async`], [`Cx::class`], [`Cx::lend`] |
//! | convert values | [`IntoLua`], [`FromLua`], and `Serde` with the `serde` feature |
//! | run scripts a slice at a time | [`Cx::task`], [`Task::step`] |
//! | run scripts on an async executor | [`Lua::call_async`], [`Cx::spawn`], [`Lua::run`] |
//! | run untrusted scripts | [`Builder`], [`Libs::Safe`], [`Cx::set_timeout`], [`Interrupt`] |
//! | share one state among OS threads | [`Lua::share`] |

#![deny(unsafe_code)]

mod alarm;
mod argument;
mod async_function;
mod boundary;
mod builder;
mod class;
mod convert;
mod copying;
mod coroutine;
mod cx;
mod definitions;
#[cfg(doctest)]
mod doctests;
mod driver;
mod environment;
mod error;
mod function;
mod host_function;
#[doc(hidden)]
pub mod internal;
mod join;
mod limits;
mod lock;
mod lua;
mod mailbox;
mod multi;
mod mutex;
mod panics;
mod root;
mod runner;
mod scheduler;
#[cfg(feature = "serde")]
mod serde;
mod shared;
mod state;
mod table;
mod task;
mod time;
mod userdata;
mod value;

pub use argument::{HostFn, HostReturn, Yield};
pub use async_function::AsyncCx;
pub use builder::{Builder, Libs};
pub use class::Class;
pub use convert::{FromLua, IntoLua};
pub use coroutine::{Coroutine, CoroutineStatus, Resumed, Yields};
pub use cx::{Cx, Lent};
pub use error::{Error, ErrorKind, Frame, Result, Traceback};
pub use function::Function;
pub use join::{Join, Remote};
pub use limits::Interrupt;
pub use lock::{FairLock, LockEvent, LockHooks, Observed, RawLock};
pub use lua::{LocalLua, Lua};
pub use multi::{FromLuaMulti, IntoLuaMulti, Variadic};
pub use parking_lot::lock_api;
#[cfg(feature = "serde")]
pub use serde::Serde;
pub use shared::{Locked, Shared};
pub use table::{Pairs, Table};
pub use task::{Budget, Step, Task};
pub use userdata::{Instance, UserData};
pub use value::{Bytes, Value};
