//! Tasks that require the same module at once.

use ciranda::{Budget, Join, Lua, Step};

use crate::support::{chunk, failure, log, lua, run, task};

fn spawn_all<const N: usize>(lua: &mut Lua, scripts: [&str; N]) -> [Join<String>; N] {
    scripts.map(|script| {
        let script = chunk(lua, script);
        lua.spawn(&script, ()).unwrap()
    })
}

#[test]
fn the_second_task_waits_for_the_first() {
    for stall in ["pause()", "for _ = 1, 100000 do end"] {
        let mut lua = lua();
        lua.set_interleaving(true);
        run(
            &mut lua,
            &format!("package.preload.m = function() note 'loading' {stall} return {{}} end"),
        );
        let calls = spawn_all(&mut lua, ["return tostring((require 'm'))"; 3]);
        let [a, b, c] = calls.map(|call| lua.wait_for(call).unwrap());
        assert!(a == b && b == c);
        assert_eq!(log(&mut lua), ["loading"]);
    }
}

#[test]
fn a_load_that_fails_is_left_to_the_next_task() {
    for first in ["pcall(require, 'm')", "coroutine.resume(coroutine.create(require), 'm')"] {
        let mut lua = lua();
        run(
            &mut lua,
            "package.preload.m = function() note 'try' pause() assert(#log > 1) return 'm' end",
        );
        let [_first, second] =
            spawn_all(&mut lua, [&format!("{first} forever()"), "return (require 'm')"]);
        assert_eq!(lua.wait_for(second).unwrap(), "m");
    }
}

#[test]
fn a_caller_that_cannot_wait_is_refused_until_the_loader_is_cancelled() {
    let mut lua = lua();
    run(&mut lua, "package.preload.m = function() note 'try' if #log == 1 then forever() end end");
    let mut loader = task(&mut lua, "require 'm'");
    assert_eq!(loader.step::<()>(&mut lua, Budget::UNLIMITED).unwrap(), Step::Pending);
    assert_eq!(
        failure::<()>(&mut lua, "(require 'm')").message(),
        "eval:1: module 'm' is being loaded by a task, and this caller cannot wait for it"
    );
    loader.cancel(&mut lua).unwrap();
    assert!(lua.eval::<bool>("(require 'm')").unwrap());
}

#[test]
fn a_cycle_between_tasks_is_an_error() {
    let mut lua = lua();
    let modules = "package.preload.a = function() pause() return (require 'b') end
        package.preload.b = function() if #log > 0 then return 'b' end note 'b' pause() require 'a' end";
    run(&mut lua, modules);
    let [a, b] = spawn_all(&mut lua, ["return (require 'a')", "return (require 'b')"]);
    assert_eq!(
        lua.wait_for(b).unwrap_err().message(),
        "eval:2: module 'a' is in a cycle of tasks that require each other's modules"
    );
    assert_eq!(lua.wait_for(a).unwrap(), "b");
}

#[test]
fn a_module_may_require_itself_as_in_lua() {
    let mut lua = lua();
    run(
        &mut lua,
        "package.preload.m = function() note 'in' return #log < 3 and require 'm' or #log end",
    );
    assert_eq!(lua.eval::<i64>("(require 'm')").unwrap(), 3);
}

#[test]
fn an_isolated_environment_runs_a_module_once_for_all_its_tasks() {
    let source = "runs = (runs or 0) + 1 pause() pause() return {}";
    let mut lua = Lua::builder().module_source(move |_| Some(source.into())).build().unwrap();
    lua.define_async("pause", |_, ()| async { Ok(crate::support::yield_now().await) }).unwrap();
    let environments = [(); 2].map(|()| lua.isolated_environment().unwrap());
    let calls = [0, 0, 1, 1].map(|index| {
        let script = lua.load_in(&environments[index], "user.lua", "return tostring(require 'm')");
        lua.spawn::<String>(&script.unwrap(), ()).unwrap()
    });
    let [a, b, c, d] = calls.map(|call| lua.wait_for(call).unwrap());
    assert!(a == b && b != c && c == d);
    assert_eq!(environments.map(|it| it.get::<i64>(&mut lua, "runs").unwrap()), [1, 1]);
}
