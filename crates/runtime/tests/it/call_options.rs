//! The limits and data of a call reach the tasks that it spawns, and no others.

use std::time::Duration;

use ciranda::{CallOptions, Cx, ErrorKind, Lua, Result};
use ciranda_runtime::Runtime;

use crate::vm;

#[test]
fn spawned_tasks_inherit_the_data() -> Result<()> {
    let (mut lua, transcript) = vm(Lua::builder(), Runtime::new());
    lua.define("user", |cx: &mut Cx| Ok(*cx.call_data::<&str>()?))?;
    let script =
        "task.spawn(function() task.yield(); task.spawn(function() print(user()) end) end)";
    let script = lua.load("request.lua", script)?;
    let as_user = |name: &'static str| CallOptions::new().data(name);
    lua.with_options(&as_user("ana"), |cx| cx.spawn::<()>(&script, ()))?.detach();
    lua.with_options(&as_user("bo"), |cx| script.call::<()>(cx, ()))?;
    lua.wait_for_tasks()?;
    let transcript = transcript.take();
    assert!(["ana\nbo\n", "bo\nana\n"].contains(&&*transcript), "{transcript}");
    Ok(())
}

#[test]
fn a_script_cannot_outlast_its_limit_by_spawning() -> Result<()> {
    let fuel = CallOptions::new().fuel(20_000);
    let deadline = CallOptions::new().timeout(Duration::from_millis(50));
    for (options, body) in [
        (&fuel, "while true do end"),
        (&fuel, "local function again() task.spawn(again) end again()"),
        (&deadline, "task.sleep(1e6)"),
    ] {
        let (mut lua, transcript) = vm(Lua::builder(), Runtime::new());
        lua.eval::<()>("task.spawn(function() task.sleep(0.1) print 'unharmed' end)")?;
        lua.with_options(options, |cx| {
            cx.eval::<()>(format!("task.spawn(function() {body} end)"))
        })?;
        lua.wait_for_tasks()?;
        assert_eq!(transcript.take(), "unharmed\n", "{body}");
    }
    Ok(())
}

#[test]
fn awaiting_a_task_that_its_own_limit_ends_is_an_ordinary_error() -> Result<()> {
    let (mut lua, _) = vm(Lua::builder(), Runtime::new());
    let script = "limited = task.spawn(function() while true do end end); task.sleep(1e6)";
    let script = lua.load("limited.lua", script)?;
    let limited =
        lua.with_options(&CallOptions::new().fuel(5000), |cx| cx.spawn::<()>(&script, ()))?;
    assert_eq!(lua.wait_for(limited).unwrap_err().kind(), ErrorKind::Fuel);
    let watcher = lua.load("watcher.lua", "return pcall(limited.await, limited)")?;
    let watcher = lua.spawn::<(bool, String)>(&watcher, ())?;
    assert_eq!(lua.wait_for(watcher)?, (false, "fuel limit exceeded".into()));
    Ok(())
}
