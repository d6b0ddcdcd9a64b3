//! Tasks that the host steps, and suspension at every kind of depth.

use std::time::Duration;

use ciranda::{Budget, Coroutine, CoroutineStatus, ErrorKind, Lua, Step};

use crate::support::{chunk, drive, finish, log, lua, run, task};

/// Scripts that call `stall(x)`, which returns `x`, from the places where mlua cannot suspend.
const DEPTHS: &[(&str, &str)] = &[
    (
        "local out = '' for x in coroutine.wrap(function() for i = 1, 3 do coroutine.yield(stall(i)) end end) do out = out .. x end return out",
        "123",
    ),
    (
        "local t = { 3, 1, 2 } table.sort(t, function(a, b) return stall(a) < b end) return table.concat(t)",
        "123",
    ),
    ("return (('abc'):gsub('.', function(c) return stall(c):upper() end))", "ABC"),
    (
        "return tostring(setmetatable({}, { __tostring = function() return stall('shown') end }))",
        "shown",
    ),
    ("package.preload.m = function() return stall('module') end return (require 'm')", "module"),
    ("return setmetatable({}, { __index = function(_, k) return stall(k) end }).key", "key"),
    ("return select(2, xpcall(error, stall, 'handled'))", "handled"),
    (
        "local x do local _ <close> = setmetatable({}, { __close = function() x = stall('closed') end }) end return x",
        "closed",
    ),
];

const BUSY_STALL: &str = "function stall(x) for i = 1, 2000 do end return x end";

#[test]
fn awaiting_works_at_any_depth() {
    for (script, expected) in DEPTHS {
        let mut lua = lua();
        run(&mut lua, "stall = pause");
        assert_eq!(drive::<String>(&mut lua, script).unwrap(), *expected);
    }
}

#[test]
fn running_out_of_fuel_works_at_any_depth() {
    for (script, expected) in DEPTHS {
        let mut lua = lua();
        run(&mut lua, BUSY_STALL);
        let mut task = task(&mut lua, script);
        let (result, preemptions) =
            finish::<String>(&mut lua, &mut task, Budget::fuel(100)).unwrap();
        assert_eq!(result, *expected);
        assert!(preemptions >= 10, "{script}: {preemptions}");
    }
}

#[test]
fn a_budget_of_time_gives_control_back() {
    let mut lua = lua();
    let mut endless = task(&mut lua, "n = 0 while true do n = n + 1 end");
    let mut counts = (0..3).map(|_| {
        assert_eq!(
            endless.step::<()>(&mut lua, Budget::time(Duration::from_millis(1))).unwrap(),
            Step::OutOfFuel
        );
        lua.get::<i64>("n").unwrap()
    });
    assert!(counts.by_ref().is_sorted_by(|a, b| a < b));
}

#[test]
fn a_step_runs_no_other_stepped_task() {
    let mut lua = lua();
    let (mut first, mut second) =
        (task(&mut lua, "note 'first' forever()"), task(&mut lua, "note 'second'"));
    assert_eq!(first.step::<()>(&mut lua, Budget::UNLIMITED).unwrap(), Step::Pending);
    assert_eq!(lua.step_tasks(Budget::UNLIMITED), Step::Done(()));
    assert_eq!(log(&mut lua), ["first"]);
    assert_eq!(second.step::<()>(&mut lua, Budget::UNLIMITED).unwrap(), Step::Done(()));
    assert_eq!(
        second.step::<()>(&mut lua, Budget::UNLIMITED).unwrap_err().kind(),
        ErrorKind::Misuse
    );
    assert_eq!(
        first.step::<()>(&mut Lua::new().unwrap(), Budget::UNLIMITED).unwrap_err().kind(),
        ErrorKind::Misuse
    );
}

#[test]
fn a_parked_chain_is_normal_to_others_and_its_root_is_not_a_coroutine() {
    let mut lua = lua();
    let script = "assert(select(2, coroutine.running()) and not coroutine.isyieldable())
        inner = coroutine.create(forever) coroutine.resume(inner)";
    let mut parked = task(&mut lua, script);
    assert_eq!(parked.step::<()>(&mut lua, Budget::UNLIMITED).unwrap(), Step::Pending);
    let inner: Coroutine = lua.get("inner").unwrap();
    assert_eq!(inner.status(&lua).unwrap(), CoroutineStatus::Normal);
    assert!(inner.resume::<()>(&mut lua, ()).is_err() && inner.close(&mut lua).is_err());
}

fn nested_closers(stall: &str) -> String {
    format!(
        "local a <close> = closer 'outer'
        pcall(coroutine.wrap(function()
            local b <close> = closer 'middle'
            coroutine.resume(coroutine.create(function() local c <close> = closer 'inner'; {stall} end))
            note 'went on'
        end))
        note 'went on'"
    )
}

const CLOSED: [&str; 3] =
    ["inner: task was cancelled", "middle: task was cancelled", "outer: task was cancelled"];

#[test]
fn cancelling_or_dropping_a_task_closes_its_whole_chain() {
    for stall in ["forever()", "while true do end"] {
        for is_dropped in [false, true] {
            let mut lua = lua();
            let mut task = task(&mut lua, &nested_closers(stall));
            task.step::<()>(&mut lua, Budget::fuel(1000)).unwrap();
            if is_dropped {
                drop(task);
                run(&mut lua, "");
            } else {
                task.cancel(&mut lua).unwrap();
            }
            assert_eq!(log(&mut lua), CLOSED);
        }
    }
}

#[test]
fn dropping_the_state_closes_its_tasks() {
    let mut lua = lua();
    let (sender, notes) = std::sync::mpsc::channel();
    lua.define("note", move |_: &mut ciranda::Cx, text: String| Ok(sender.send(text).is_ok()))
        .unwrap();
    let mut task = task(&mut lua, &nested_closers("forever()"));
    task.step::<()>(&mut lua, Budget::UNLIMITED).unwrap();
    drop(lua);
    assert_eq!(notes.iter().collect::<Vec<_>>(), CLOSED);
}

#[test]
fn a_handler_may_await_during_a_cancel() {
    let mut lua = lua();
    let script = "local _ <close> = setmetatable({}, { __close = function() note(pause 'flushed') end }) forever()";
    let mut task = task(&mut lua, script);
    task.step::<()>(&mut lua, Budget::UNLIMITED).unwrap();
    task.cancel(&mut lua).unwrap();
    assert_eq!(lua.step_tasks(Budget::UNLIMITED), Step::Done(()));
    assert_eq!(log(&mut lua), ["flushed"]);
}

#[test]
fn a_task_of_a_coroutine_reports_yields_and_closes_when_dropped() {
    let mut lua = lua();
    let body = chunk(
        &mut lua,
        "local a <close> = closer 'a'; local n = ...; while true do n = n + (coroutine.yield(pause(n)) or 1) end",
    );
    let mut task = lua.coroutine(&body).unwrap().task(&mut lua, 1).unwrap();
    assert_eq!(task.reply(&mut lua, 5).unwrap_err().kind(), ErrorKind::Misuse);
    assert_eq!(task.step(&mut lua, Budget::UNLIMITED).unwrap(), Step::Yielded(1));
    assert_eq!(task.step(&mut lua, Budget::UNLIMITED).unwrap(), Step::Yielded(2));
    task.reply(&mut lua, 10).unwrap();
    assert_eq!(task.step(&mut lua, Budget::UNLIMITED).unwrap(), Step::Yielded(12));
    task.cancel(&mut lua).unwrap();
    assert_eq!(log(&mut lua), ["a: task was cancelled"]);
}

#[test]
fn a_stepped_task_and_the_background_lose_no_update() {
    for (interleaves, fuel) in [(false, 777), (false, 1_000_000), (true, 777)] {
        let mut lua = lua();
        lua.set_interleaving(interleaves);
        run(&mut lua, "balance = 0 function fee() for _ = 1, 30000 do end return 1 end");
        let source = "for _ = 1, 5 do balance = balance + fee() pause() end";
        let pay = chunk(&mut lua, source);
        let background = lua.spawn::<()>(&pay, ()).unwrap();
        let mut stepped = task(&mut lua, source);
        while stepped.step(&mut lua, Budget::fuel(fuel)).unwrap() != Step::Done(()) {}
        lua.wait_for(background).unwrap();
        let balance: i64 = lua.get("balance").unwrap();
        assert_eq!(balance == 10, !interleaves, "the balance is {balance}");
    }
}

#[test]
fn tasks_lose_no_update_if_each_is_stepped_until_it_waits() {
    let mut lua = lua();
    run(&mut lua, "balance = 0 function fee() for _ = 1, 3000 do end return 1 end");
    let source = "for _ = 1, 5 do balance = balance + fee() coroutine.yield() end";
    let pay = chunk(&mut lua, source);
    let mut tasks = [(); 2].map(|()| lua.coroutine(&pay).unwrap().task(&mut lua, ()).unwrap());
    for turn in 0..10 {
        while tasks[turn % 2].step::<()>(&mut lua, Budget::fuel(777)).unwrap() == Step::OutOfFuel {}
    }
    assert_eq!(lua.get::<i64>("balance").unwrap(), 10);
}
