//! The C API of Lua 5.4, for code that is compiled against the stock headers.
//!
//! A Rust host calls [`enable_c_modules`], and `require` then loads LPeg, LuaSocket and the like.
//! A C or C++ host links to `libciranda_capi.so` or `libciranda_capi.a` in place of liblua.
//!
//! It is for Linux with glibc, on x86-64 and AArch64. Elsewhere this crate is empty.

#![cfg(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]

mod allocator;
mod auxiliary;
mod basic;
mod functions;
mod landing;
mod lock;
mod modules;
mod names;
mod slots;
mod state;
mod streams;
mod symbols;
mod system;
mod thunks;
mod types;
mod universe;

use ciranda::Cx;
use ciranda_vm::HasVm;

/// Lets `require` and `package.loadlib` load C modules, in a state whose scripts can load files.
///
/// ```
/// let mut lua = ciranda::Lua::new()?;
/// // SAFETY: the scripts are ours, and so are the modules on `package.cpath`.
/// unsafe { ciranda_capi::enable_c_modules(&mut lua) };
/// let stage: String = lua.eval("select(3, package.loadlib('./missing.so', 'f'))")?;
/// assert_eq!(stage, "open");
/// # Ok::<(), ciranda::Error>(())
/// ```
///
/// # Safety
/// A script can then run any code in any shared library. So every script of this state must be
/// trusted, and every module that one loads must keep the rules of the C API. If the state moves
/// between OS threads, the modules must allow that.
pub unsafe fn enable_c_modules(cx: &mut Cx) {
    modules::enable(cx.vm());
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/c-api.md")]
mod manual {}
