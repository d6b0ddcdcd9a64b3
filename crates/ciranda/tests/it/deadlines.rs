//! Limits on time, where host functions take far longer than their fuel suggests.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use ciranda::{Budget, Cx, ErrorKind, FairLock, Function, Lua, Result, Step, Table};

const SHORT: Duration = Duration::from_millis(50);
/// Far more calls of `work` than fit in [`SHORT`], and far fewer than in a slice of fuel.
const TOO_MANY_CALLS: u32 = 1000;

/// Takes a millisecond, and panics if it is called too often.
fn work() -> impl Fn() + Send + Sync {
    let calls = AtomicU32::new(0);
    move || {
        assert!(calls.fetch_add(1, Ordering::Relaxed) < TOO_MANY_CALLS, "the script goes on");
        thread::sleep(Duration::from_millis(1));
    }
}

/// An endless loop round a slow host function, which starts with quick calls of it.
fn slow_loop() -> Result<(Lua, Function)> {
    let (mut lua, work) = (Lua::new()?, work());
    lua.define("work", move |_: &mut Cx, is_slow: bool| Ok(is_slow.then(&work).is_some()))?;
    let script =
        lua.load("loop.lua", "for _ = 1, 100 do work(false) end while true do work(true) end")?;
    Ok((lua, script))
}

#[test]
fn a_deadline_stops_a_loop_of_slow_host_calls() -> Result<()> {
    let (mut lua, script) = slow_loop()?;
    lua.set_timeout(Some(SHORT));
    assert_eq!(script.call::<()>(&mut lua, ()).unwrap_err().kind(), ErrorKind::Deadline);
    Ok(())
}

#[test]
fn an_interrupt_stops_a_loop_of_slow_host_calls() -> Result<()> {
    let (mut lua, work) = (Lua::new()?, work());
    let interrupt = lua.interrupt_handle();
    lua.define("work", move |_: &mut Cx, turn: u32| {
        if turn == 10 {
            interrupt.trigger();
        }
        Ok(work())
    })?;
    let error = lua.eval::<()>("for turn = 1, math.huge do work(turn) end").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Interrupted);
    Ok(())
}

#[test]
fn a_time_budget_pauses_a_loop_of_slow_host_calls() -> Result<()> {
    let (mut lua, script) = slow_loop()?;
    let step = lua.task(&script, ())?.step::<()>(&mut lua, Budget::time(SHORT))?;
    assert_eq!(step, Step::OutOfFuel);
    Ok(())
}

#[test]
fn a_fuel_budget_is_not_cut_short_by_slow_host_calls() -> Result<()> {
    let calls_in_a_step = |delay: Duration| -> Result<u32> {
        let mut lua = Lua::new()?;
        lua.set_timeout(Some(Duration::MAX));
        lua.define("work", move |_: &mut Cx| Ok(thread::sleep(delay)))?;
        let script =
            lua.load("loop.lua", "calls = 0 while true do work() calls = calls + 1 end")?;
        lua.task(&script, ())?.step::<()>(&mut lua, Budget::fuel(50))?;
        lua.get("calls")
    };
    assert_eq!(calls_in_a_step(Duration::from_millis(1))?, calls_in_a_step(Duration::ZERO)?);
    Ok(())
}

#[tokio::test]
async fn a_tokio_timeout_ends_a_loop_of_slow_host_calls() -> Result<()> {
    let (mut lua, script) = slow_loop()?;
    assert!(tokio::time::timeout(SHORT, lua.call_async::<()>(&script, ())).await.is_err());
    Ok(())
}

#[test]
fn a_deadline_holds_whichever_closure_of_the_host_is_slow() -> Result<()> {
    struct Slow;
    for call in [
        "print(1)",
        "io.write(('x'):rep(1e5))",
        "warn('x')",
        "pcall(require, 'absent')",
        "local _ = slow.field",
        "next_turn()",
    ] {
        let [output, modules, warnings, field, switches] = [(); 5].map(|()| work());
        let builder = Lua::builder().output(move |_| output());
        let mut lua = builder.module_source(move |_| (modules(), None).1).build()?;
        lua.set_warning_handler(move |_, _| warnings());
        lua.set_switch_observer(move |_| switches());
        lua.class::<Slow>("Slow").field("field", move |_| (field(), 1).1).finish()?;
        lua.set("slow", ciranda::Instance(Slow))?;
        lua.eval::<()>(
            "next_turn = coroutine.wrap(function() while true do coroutine.yield() end end)",
        )?;
        lua.set_timeout(Some(SHORT));
        let error = lua.eval::<()>(format!("while true do {call} end")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Deadline, "{call}");
    }
    Ok(())
}

#[test]
fn a_loop_of_slow_host_calls_hands_the_lock_off() -> Result<()> {
    let (mut lua, work) = (Lua::new()?, Arc::new(work()));
    let (started, has_started) = mpsc::channel();
    lua.define("work", move |_: &mut Cx| Ok((work(), started.send(()).is_ok()).1))?;
    let shared = lua.share(FairLock::default());
    shared.set_hand_off(Some(Duration::ZERO));
    thread::scope(|threads| {
        let busy = threads.spawn(|| shared.lock().eval::<()>("repeat work() until stop"));
        has_started.recv().unwrap();
        shared.lock().set("stop", true)?;
        busy.join().unwrap()
    })
}

#[test]
fn an_expired_deadline_is_noticed_at_once() -> Result<()> {
    let mut lua = Lua::new()?;
    let function: Function = lua.eval("function() return 1 end")?;
    let proxy: Table = lua.eval("setmetatable({}, { __index = function() return 1 end })")?;
    type Use<'a> = &'a dyn Fn(&mut Cx) -> Result<i64>;
    let uses: [Use; 2] = [&|cx| function.call(cx, ()), &|cx| proxy.get(cx, "x")];
    for use_lua in uses {
        lua.set_timeout(Some(SHORT));
        use_lua(&mut lua).ok();
        thread::sleep(SHORT);
        assert_eq!(use_lua(&mut lua).map_err(|error| error.kind()), Err(ErrorKind::Deadline));
    }
    Ok(())
}
