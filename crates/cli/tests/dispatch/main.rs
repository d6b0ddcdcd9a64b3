//! Stable Rust does not promise that a handler's last call becomes a jump. One that did not would
//! deepen the native stack each time it ran, so this runs them all and watches that stack.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ciranda::{Cx, Function, Lua};

const STACK_BYTES: usize = 256 << 10;
/// The driver and the interpreter call host functions from slightly different depths.
const MOST_DEPTH_VARIATION: usize = 4 << 10;
/// The loop dispatcher has no tail calls to miss, and is slow in a debug build.
const TURNS: u32 = if ciranda_vm::TAIL_DISPATCH { 1_000_000 } else { 100 };

const PRELUDE: &str = include_str!("prelude.lua");
const STATEMENTS: &str = include_str!("statements.lua");

/// How far apart the deepest and the shallowest call of a host function are, when `statement` runs
/// before each.
fn depth_variation(statement: &str) -> ciranda::Result<usize> {
    let extremes = Arc::new([AtomicUsize::new(usize::MAX), AtomicUsize::new(0)]);
    let seen = Arc::clone(&extremes);
    let mut lua = Lua::new()?;
    lua.define("note_depth", move |_: &mut Cx| {
        let local = 0u8;
        let address = std::hint::black_box(&raw const local).addr();
        seen[0].fetch_min(address, Relaxed);
        seen[1].fetch_max(address, Relaxed);
        Ok(())
    })?;
    lua.class::<u8>("Byte")
        .field("number", |byte| *byte)
        .field("text", u8::to_string)
        .method("touch", |_: &mut Cx, _: &u8| Ok(()))
        .method("look", |cx: &mut Cx, _: &u8| Ok(cx.memory_used()))
        .finish()?;
    lua.set("host_object", ciranda::Instance(7_u8))?;
    let source = format!(
        "{PRELUDE} return function(turns)
            local i, x, list, object, map, mixed, r = 3, 1.5, list, object, map, mixed
            for turn = 1, turns do
                local any = mixed[turn % #mixed + 1]
                do {statement} end
                note_depth()
            end
        end"
    );
    lua.eval::<Function>(&source)?.call::<()>(&mut lua, TURNS)?;
    Ok(extremes[1].load(Relaxed) - extremes[0].load(Relaxed))
}

#[test]
fn no_handler_deepens_the_native_stack() {
    let run_all = || {
        for statement in STATEMENTS.lines().filter(|it| !it.is_empty() && !it.starts_with("--")) {
            let variation = depth_variation(statement).expect(statement);
            assert!(variation <= MOST_DEPTH_VARIATION, "{variation} bytes deeper: {statement}");
        }
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run_all).unwrap().join().unwrap();
}
