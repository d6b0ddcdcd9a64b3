//! The tools as a host uses them, and the part of `ciranda`'s API that they are built on.

mod adapter;
mod client;
mod coverage;
mod frames;
mod heap;
mod hooks;
mod profile;

use ciranda::{Cx, Jit, Lua};

/// A state that compiles at the first chance, so that the tools meet compiled code too.
fn state() -> Lua {
    let mut lua = Lua::builder().jit(Jit::Eager).build().unwrap();
    ciranda_runtime::Runtime::new().install(&mut lua).unwrap();
    lua
}

/// Runs `source` as the chunk `main.lua`, with the tasks that it spawns.
#[track_caller]
fn run(cx: &mut Cx, source: &str) {
    let main = cx.load("main.lua", source).unwrap();
    ciranda_runtime::call::<()>(cx, &main, ()).unwrap();
    ciranda_runtime::run(cx).unwrap();
}
