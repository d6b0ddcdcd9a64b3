//! The bounds on the `__close` handlers of tasks that are cancelled or killed.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use ciranda::{Budget, Cx, ErrorKind, Lua, Step};

use crate::support::{chunk, drive, log, lua, run, task};

const SPINS: &str = "local function spin() while true do end end
    local outer <close> = closer 'outer'
    local _ <close> = setmetatable({}, { __close = spin })
    spin()";

/// A state whose warnings, and calls of `note`, can be read after it is gone.
fn observed() -> (Lua, Receiver<String>) {
    let (mut lua, (notes, heard)) = (lua(), mpsc::channel());
    let warnings = notes.clone();
    lua.set_warning_handler(move |text, _| {
        drop(warnings.send(String::from_utf8_lossy(text).into()))
    });
    lua.define("note", move |_: &mut Cx, text: String| Ok(notes.send(text).is_ok())).unwrap();
    (lua, heard)
}

fn with_handler(handler: &str, body: &str) -> String {
    format!(
        "local outer <close> = closer 'outer'
        local _ <close> = setmetatable({{}}, {{ __close = function() {handler} end }})
        {body}"
    )
}

const CUT_OFF: [&str; 2] =
    ["cleanup was cut off because it ran too long: main task", "outer: stopped by the host"];

#[test]
fn a_cancelled_task_ends_even_if_its_close_handler_loops() {
    let in_finaliser =
        "setmetatable({}, { __gc = function() while true do end end }) collectgarbage()";
    let yielding = "while true do for _ = 1, 5000 do end pause() end";
    for script in
        [SPINS, &with_handler(in_finaliser, "forever()"), &with_handler(yielding, "forever()")]
    {
        let (mut lua, heard) = observed();
        let mut task = task(&mut lua, script);
        task.step::<()>(&mut lua, Budget::fuel(10_000)).unwrap();
        task.cancel(&mut lua).unwrap();
        let ended = (0..1000).any(|_| lua.step_tasks(Budget::fuel(100_000)) == Step::Done(()));
        assert!(ended, "{script}");
        assert_eq!(heard.try_iter().collect::<Vec<_>>(), CUT_OFF);
    }
}

#[test]
fn a_state_can_be_dropped_while_a_cancelled_close_handler_loops() {
    let (mut lua, heard) = observed();
    let mut task = task(&mut lua, SPINS);
    assert_eq!(task.step::<()>(&mut lua, Budget::fuel(10_000)).unwrap(), Step::OutOfFuel);
    task.cancel(&mut lua).unwrap();
    drop(lua);
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), CUT_OFF);
}

#[test]
fn the_host_hears_of_a_kill_at_once_and_the_cleanup_goes_on_waiting() {
    for body in ["forever()", "while true do end"] {
        let mut lua = lua();
        lua.set_cleanup_timeout(Duration::from_secs(60));
        let script = chunk(&mut lua, &with_handler("note(pause 'flushed')", body));
        let call = lua.spawn::<()>(&script, ()).unwrap();
        lua.step_tasks(Budget::fuel(1000));
        lua.interrupt_handle().trigger();
        let error = lua.wait_for(call).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Interrupted);
        assert!(error.traceback().is_some());
        assert_eq!(log(&mut lua), [""; 0]);
        assert_eq!(lua.wait_for_tasks().unwrap_err().kind(), ErrorKind::Interrupted);
        assert_eq!(log(&mut lua), ["flushed", "outer: interrupted!"]);
    }
}

#[test]
fn a_killed_tasks_cleanup_that_waits_too_long_is_cut_off_and_reported() {
    let (mut lua, heard) = observed();
    lua.set_cleanup_timeout(Duration::from_millis(10));
    lua.set_fuel_limit(Some(10_000));
    let error = drive::<()>(&mut lua, &with_handler("forever()", "while true do end")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Fuel);
    assert_eq!(lua.wait_for_tasks().unwrap_err().kind(), ErrorKind::Fuel);
    let report = "cleanup was cut off because it waited over 0.01 s: main task waits for the host at test.lua:2";
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), [report, CUT_OFF[1]]);
}

#[test]
fn a_killed_tasks_cleanup_that_runs_too_long_is_reported() {
    let (mut lua, heard) = observed();
    lua.set_fuel_limit(Some(10_000));
    assert_eq!(drive::<()>(&mut lua, SPINS).unwrap_err().kind(), ErrorKind::Fuel);
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), CUT_OFF[..1]);
}

#[test]
fn dropping_the_state_lets_handlers_wait_for_a_while() {
    let closed = ["flushed", "outer: task was cancelled"];
    let report = "cleanup was cut off because it waited over 0.2 s: main task waits for the host at test.lua:2";
    for (handler, expected) in
        [("note(pause 'flushed')", closed), ("forever()", [report, CUT_OFF[1]])]
    {
        let (mut lua, heard) = observed();
        lua.set_cleanup_timeout(Duration::from_millis(200));
        let mut task = task(&mut lua, &with_handler(handler, "forever()"));
        task.step::<()>(&mut lua, Budget::UNLIMITED).unwrap();
        drop(lua);
        assert_eq!(heard.try_iter().collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_task_that_waits_in_its_cleanup_keeps_its_own_traceback() {
    let mut lua = lua();
    run(&mut lua, "waits = setmetatable({}, { __close = function() pause() end })");
    let calls = ["a.lua", "b.lua"].map(|name| {
        let script = lua.load(name, "local _ <close> = waits; error 'failed'").unwrap();
        (name, lua.spawn::<()>(&script, ()).unwrap())
    });
    for (name, call) in calls {
        let error = lua.block_on(call).unwrap_err();
        let frames = error.traceback().expect("a traceback").frames();
        assert!(frames.iter().any(|frame| frame.source == name), "{error:#}");
    }
}
