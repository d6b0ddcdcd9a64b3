//! The Rust API.

use ciranda::{Budget, Cx, Function, Instance, Libs, Lua, Step, Table, UserData, Value};
use serde::{Deserialize, Serialize};

use crate::{full_state, run, state};

#[derive(Serialize, Deserialize)]
struct Purse {
    coins: i64,
}

struct Window;

/// A state as one host sets it up. `bonus` tells its host functions from another's.
fn game(bonus: i64) -> Lua {
    let mut lua = state(Lua::builder().libs(Libs::Safe));
    let class = lua.class::<Purse>("Purse").saved().slots(1);
    let class = class.constructor("new", |_: &mut Cx| Ok(Instance(Purse { coins: 0 })));
    let add = move |_: &mut Cx, purse: &mut Purse, coins: i64| {
        purse.coins += coins + bonus;
        Ok(())
    };
    class.field("coins", |purse| purse.coins).method("add", add).finish().unwrap();
    lua.class::<Window>("Window")
        .method("width", move |_: &mut Cx, _: &Window, n: i64| Ok(n + bonus))
        .finish()
        .unwrap();
    let engine = lua.table().unwrap();
    engine.define(&mut lua, "bonus", move |_: &mut Cx| Ok(bonus)).unwrap();
    lua.set("engine", engine).unwrap();
    lua.define("ask", |_: &mut Cx, question: String| Ok(ciranda::Yield(question))).unwrap();
    lua
}

#[test]
fn objects_methods_and_host_functions_are_the_restoring_hosts_own() {
    let (mut first, mut second, mut bytes) = (game(1), game(100), Vec::new());
    let names = |lua: &mut Lua| {
        let (names, window) = (lua.table().unwrap(), lua.userdata(Window).unwrap());
        names.set(lua, "window", window).map(|()| names).unwrap()
    };
    let (own, source) = (
        names(&mut first),
        "local names = ...
        local purse, bonus, window = Purse.new(), engine.bonus, names.window
        purse:add(5)
        local co = coroutine.wrap(function()
          purse:add(window:width(ask 'how many?'))
          return purse.coins, bonus()
        end)
        co()
        return co, purse",
    );
    let (co, purse): (Function, UserData) =
        first.load("game.lua", source).unwrap().call(&mut first, &own).unwrap();
    purse.set_slot(&mut first, 0, &co).unwrap();
    first.persist().names(&own).save(purse, &mut bytes).unwrap();

    let own = names(&mut second);
    let purse: UserData = second.persist().names(&own).restore(&bytes[..]).unwrap();
    let co: Function = purse.slot(&mut second, 0).unwrap();
    assert_eq!(co.call(&mut second, 10).ok(), Some((6 + 110 + 100, 100)));

    let error = Lua::new().unwrap().persist().names(&own).restore::<Value>(&bytes[..]).unwrap_err();
    assert_eq!(error.kind(), ciranda::ErrorKind::Misuse, "{error}");
}

#[test]
fn what_a_host_has_not_declared_is_refused_and_nothing_is_written() {
    let (mut lua, mut bytes) = (game(0), Vec::new());
    let window = lua.userdata(Window).unwrap();
    let error = lua.persist().save(vec![window], &mut bytes).unwrap_err();
    assert_eq!((error.message(), bytes.len()), ("cannot save a Window (at value[1])", 0));

    lua.define_async("fetch", |_, ()| std::future::pending::<ciranda::Result<()>>()).unwrap();
    let main = lua.load("main.lua", "local n = 1\nfetch()").unwrap();
    let mut task = lua.task(&main, ()).unwrap();
    assert_eq!(task.step::<()>(&mut lua, Budget::UNLIMITED).unwrap(), Step::Pending);
    let error = lua.persist().save_task(&task, &mut bytes).unwrap_err();
    assert_eq!(
        error.message(),
        "cannot save a task that waits for the host (at the task, which waits at main.lua:2)"
    );

    let purse = lua.userdata(Purse { coins: 1 }).unwrap();
    lua.persist().save(purse, &mut bytes).unwrap();
    let error = full_state().persist().restore::<Value>(&bytes[..]).unwrap_err();
    assert_eq!(
        error.message(),
        "cannot restore: the save needs the class 'Purse', which is not available here"
    );
    let error = lua.persist().restore_task(&bytes[..]).unwrap_err();
    assert_eq!(error.message(), "cannot restore: the save is of a value, not a host's task");
}

#[test]
fn a_task_brings_those_that_it_has_spawned() {
    let (mut first, mut second, mut bytes) = (game(0), game(0), Vec::new());
    let source = "local task, total = require 'ciranda.task', 0
        task.spawn(function() task.yield() total = total + 1 end)
        for i = 1, 10000 do total = total + i end
        task.sleep(5)
        return total";
    let main = first.load("main.lua", source).unwrap();
    let mut task = first.task(&main, ()).unwrap();
    assert_eq!(task.step::<i64>(&mut first, Budget::fuel(5000)).unwrap(), Step::OutOfFuel);
    first.persist().save_task(&task, &mut bytes).unwrap();
    let mut copy = second.persist().restore_task(&bytes[..]).unwrap();
    assert_eq!(second.step_tasks(Budget::UNLIMITED), Step::Done(()));
    for (task, lua) in [(&mut copy, &mut second), (&mut task, &mut first)] {
        assert_eq!(task.step(lua, Budget::UNLIMITED).unwrap(), Step::Done(50_005_001));
    }
}

#[test]
fn a_task_that_rests_at_a_yield_takes_its_reply() {
    let (mut lua, mut bytes) = (game(0), Vec::new());
    let body: Function = lua.eval("return function() return 2 * ask 'n?' end").unwrap();
    let coroutine = lua.coroutine(&body).unwrap();
    let mut task = coroutine.task(&mut lua, ()).unwrap();
    assert_eq!(task.step(&mut lua, Budget::UNLIMITED).unwrap(), Step::Yielded("n?".to_owned()));
    lua.persist().save_task(&task, &mut bytes).unwrap();
    let mut lua = game(0);
    let mut task = lua.persist().restore_task(&bytes[..]).unwrap();
    task.reply(&mut lua, 21).unwrap();
    assert_eq!(task.step(&mut lua, Budget::UNLIMITED).unwrap(), Step::Done(42));
}

#[test]
fn a_whole_state_keeps_host_functions_by_where_the_host_put_them() {
    let (mut first, mut second, mut bytes) = (game(1), game(2), Vec::new());
    let main = first
        .load(
            "main.lua",
            "bonus, purse = engine.bonus, Purse.new()
        local task = require 'ciranda.task'
        task.spawn(function() task.sleep(1) purse:add(0) end)",
        )
        .unwrap();
    main.call::<()>(&mut first, ()).unwrap();
    first.persist().save_state([], &mut bytes).unwrap();
    second.define("added_later", |_: &mut Cx| Ok(3)).unwrap();
    second.set("stale", true).unwrap();
    second.persist().restore_state(&bytes[..]).unwrap();
    let seen =
        run(&mut second, "task.sleep(2) return bonus(), purse.coins, added_later(), stale == nil");
    assert_eq!(seen.ok(), Some((2, 2, 3, true)));
}

#[test]
fn a_host_can_save_one_isolated_environment() {
    let environment = |lua: &mut Lua| -> Table { lua.isolated_environment().unwrap() };
    let (mut first, mut second, mut bytes) = (game(1), game(2), Vec::new());
    let (old, new) = (environment(&mut first), environment(&mut second));
    let source =
        "score = 5 function total() return score + engine.bonus() + load('return score')() end";
    first.load_in(&old, "mod.lua", source).unwrap().call::<()>(&mut first, ()).unwrap();
    first.persist().environment(&old).save_state([], &mut bytes).unwrap();
    second.persist().environment(&new).restore_state(&bytes[..]).unwrap();
    let total: Function = new.get(&mut second, "total").unwrap();
    assert_eq!(total.call(&mut second, ()).ok(), Some(12));
    assert!(second.eval::<bool>("score == nil and total == nil").unwrap());
}
