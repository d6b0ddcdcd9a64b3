use std::sync::mpsc;

use ciranda::debug::{HookEvent, HookEvents};
use ciranda::{Error, Lua};

use crate::{run, state};

fn record(lua: &mut Lua, events: HookEvents) -> mpsc::Receiver<String> {
    let (sender, heard) = mpsc::channel();
    lua.set_hook(events, move |cx, event| {
        let name = cx.current_frame().unwrap().name(cx)?.unwrap_or_default();
        sender.send(format!("{event:?} {name}")).map_err(Error::external)
    });
    heard
}

#[test]
fn calls_and_returns_name_their_function() {
    let mut lua = state();
    let heard = record(&mut lua, HookEvents::new().calls().returns());
    lua.eval::<()>("local function f() type(1) end\nlocal function g() return f() end g()")
        .unwrap();
    let expected =
        "Call main chunk|Call g|TailCall f|Call type|Return type|Return f|Return main chunk";
    assert_eq!(Vec::from_iter(heard.try_iter()).join("|"), expected);
}

#[test]
fn lines_are_heard_in_old_and_new_coroutines_and_in_tasks() {
    let mut lua = state();
    run(&mut lua, "old = coroutine.wrap(function()\ncoroutine.yield()\nx = 1 end) old()");
    let (sender, lines) = mpsc::channel();
    lua.set_hook(HookEvents::new().lines(), move |cx, event| {
        let source = cx.current_frame().unwrap().function().source(cx)?.unwrap();
        if let (HookEvent::Line(line), "main.lua") = (event, source.chunk.as_str()) {
            sender.send(line).unwrap();
        }
        Ok(())
    });
    let source = "old() local function new()\nx = 2 end\n\n\
        coroutine.wrap(new)() require('ciranda.task').spawn(new)";
    run(&mut lua, source);
    assert_eq!(Vec::from_iter(lines.try_iter()), [1, 3, 2, 4, 2, 2]);
    lua.remove_hook();
    run(&mut lua, "assert(debug.gethook() == nil)");
    assert_eq!(lines.try_iter().count(), 0);
}

#[test]
fn a_count_hook_can_raise_an_error() {
    let mut lua = state();
    let mut calls = 0;
    lua.set_hook(HookEvents::new().every(1000), move |_, event| {
        assert_eq!(event, HookEvent::Count);
        calls += 1;
        if calls == 10 { Err(Error::runtime("enough")) } else { Ok(()) }
    });
    let error = lua.eval::<()>("for i = 1, math.huge do turns = i end").unwrap_err();
    assert!(error.message().ends_with("enough"), "{error}");
    assert!((4_900..=5_000).contains(&lua.get::<i64>("turns").unwrap()));
}

#[test]
fn a_panic_in_a_hook_reaches_the_host() {
    let mut lua = state();
    lua.set_hook(HookEvents::new().lines(), |_, _| panic!("in the hook"));
    let call = std::panic::AssertUnwindSafe(|| lua.eval::<()>("pcall(type, 1)"));
    assert_eq!(std::panic::catch_unwind(call).unwrap_err().downcast_ref(), Some(&"in the hook"));
}
