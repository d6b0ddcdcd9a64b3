//! C modules in a Rust host: limits, tasks and panics on their way through C.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use ciranda::{Budget, Cx, Error, ErrorKind, Function, Lua, Result, Step};
use ciranda_runtime::Runtime;

use crate::support::CPATH;

/// A state with the module's `new` as a global. `call` and `pcall_in_c` call their first argument,
/// and so do `callk` and `pcallk`, which have continuations.
fn lua() -> Lua {
    let mut lua = Lua::new().unwrap();
    // SAFETY: the scripts and the module are those of these tests.
    unsafe { ciranda_capi::enable_c_modules(&mut lua) };
    lua.set("cpath", CPATH.to_str()).unwrap();
    let prelude = "package.cpath = cpath
        new = require('probe').new
        call, pcall_in_c, callk, pcallk = new 'call 0 -1', new 'pcall 0 -1 0', new 'callk 0 -1', new 'pcallk 0 -1 0'";
    lua.eval::<()>(prelude).unwrap();
    lua
}

fn with_tasks(source: &str) -> Result<String> {
    let mut lua = lua();
    Runtime::new().virtual_time(true).install(&mut lua)?;
    let main = lua.load("test.lua", format!("local task = require 'ciranda.task' {source}"))?;
    ciranda_runtime::call(&mut lua, &main, ())
}

#[test]
fn a_new_state_refuses_c_modules() {
    let mut lua = Lua::new().unwrap();
    lua.set("cpath", CPATH.to_str()).unwrap();
    let error = lua.eval::<()>("package.cpath = cpath require 'probe'").unwrap_err();
    assert!(error.to_string().ends_with("C modules are not enabled"), "{error}");
}

#[test]
fn limits_reach_lua_code_that_c_calls() {
    for caller in [
        "call",
        "pcall_in_c",
        "callk",
        "pcallk",
        "new 'newthread; rotate 1 1; on 1; give 1; resume 0'",
    ] {
        let source = format!("while true do pcall({caller}, function() while true do end end) end");
        let mut lua = lua();
        lua.set_fuel_limit(Some(100_000));
        assert_eq!(lua.eval::<()>(&source).unwrap_err().kind(), ErrorKind::Fuel, "{caller}");
        lua.set_fuel_limit(None);
        lua.set_timeout(Some(Duration::from_millis(10)));
        assert_eq!(lua.eval::<()>(&source).unwrap_err().kind(), ErrorKind::Deadline, "{caller}");
        lua.set_timeout(None);
        assert_eq!(lua.eval::<i64>("call(function() return 1 end)").unwrap(), 1);
    }
}

#[test]
fn the_memory_limit_holds_for_what_c_makes() {
    let mut lua = lua();
    lua.set_memory_limit(Some(1 << 20));
    for steps in ["newuserdata 2000000 0", "createtable 1000000 0", "buffinit; addprepared 2000000"]
    {
        let error = lua.eval::<()>(format!("new '{steps}' ()")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Memory, "{steps}");
    }
    let garbage = "local make = new 'buffinit; addprepared 300000; pushresult; return 0'";
    lua.eval::<()>(format!("{garbage} for _ = 1, 20 do make() end")).unwrap();
}

#[test]
fn a_task_waits_under_c_only_with_a_continuation() {
    let sleep = "function() task.sleep(1) return 'slept' end";
    let nested = format!("callk(function() return coroutine.wrap(pcallk)({sleep}) end)");
    assert_eq!(with_tasks(&format!("return {nested}")).unwrap(), "slept");
    let error = with_tasks(&format!("return callk(function() return call({sleep}) end)"));
    let message = error.unwrap_err().to_string();
    assert!(message.ends_with("a call from Rust or C"), "{message}");
}

#[test]
fn a_suspended_c_frame_is_not_saved() {
    let save = "select(2, pcall(require('ciranda.persist').save, waiting))";
    for start in [
        "local waiting = coroutine.wrap(function() callk(coroutine.yield) end) waiting()",
        "local waiting = coroutine.wrap(new 'yield 0') waiting()",
        "local waiting = task.spawn(pcallk, function() task.sleep(1) end) task.yield()",
    ] {
        let message = with_tasks(&format!("{start} return {save}")).unwrap();
        assert!(message.starts_with("cannot save a C frame"), "{message}");
    }
}

#[test]
fn cancelling_a_task_closes_the_slots_of_c_functions() {
    let source = "local note
        local closable = setmetatable({}, { __close = function() note = 'closed' end })
        local sleeper = task.spawn(new 'toclose 1; pcallk 1 0 0; fail caught', closable, task.sleep, 10)
        task.sleep(1)
        sleeper:cancel()
        task.sleep(1)
        return note";
    assert_eq!(with_tasks(source).unwrap(), "closed");
}

#[test]
fn preemption_waits_for_a_c_call_to_end() {
    for caller in ["call", "callk"] {
        let mut lua = lua();
        let source =
            format!("{caller}(function() for i = 1, 5000 do turns = i end end) while true do end");
        let function = lua.load("test.lua", source).unwrap();
        let mut task = lua.task(&function, ()).unwrap();
        assert!(matches!(task.step::<()>(&mut lua, Budget::fuel(100)), Ok(Step::OutOfFuel)));
        assert_eq!(lua.get::<i64>("turns").unwrap(), 5000);
    }
}

#[test]
fn a_panic_goes_round_c_and_every_destructor_runs() {
    let (mut lua, witness) = (lua(), Arc::new(()));
    let weak = Arc::downgrade(&witness);
    lua.define("hold", move |cx: &mut Cx, function: Function| {
        let _held = weak.upgrade();
        function.call::<()>(cx, ())
    })
    .unwrap();
    lua.define("explode", |_: &mut Cx| -> Result<()> { panic!("in the host") }).unwrap();

    lua.eval::<()>("call(function() hold(new 'fail jumped') end)").unwrap_err();
    let source = "call(function() hold(function() pcall_in_c(explode) end) end)";
    let payload = panic::catch_unwind(AssertUnwindSafe(|| lua.eval::<()>(source))).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"in the host"));
    assert_eq!(Arc::strong_count(&witness), 1);
}

#[test]
fn a_rust_error_and_its_traceback_pass_through_c() {
    let mut lua = lua();
    lua.define("parse", |_: &mut Cx| "x".parse::<i64>().map_err(Error::external)).unwrap();
    let error = lua.eval::<()>("function inner() parse() end call(inner)").unwrap_err();
    assert!(error.downcast_ref::<std::num::ParseIntError>().is_some());
    let traceback = error.traceback().unwrap().to_string();
    assert!(traceback.contains("'inner'") && traceback.contains("'call'"), "{traceback}");
}

#[test]
fn calling_back_too_deep_for_the_stack_is_an_error() {
    let recurse = || {
        let source = "local function recurse() call(recurse) end return select(2, pcall(recurse))";
        lua().eval::<String>(source).unwrap()
    };
    let message = thread::Builder::new().stack_size(256 << 10).spawn(recurse).unwrap().join();
    assert!(message.unwrap().ends_with("C stack overflow"));
}

#[test]
fn the_deepest_c_call_on_a_small_stack_has_room_to_compile_and_sort() {
    let source = "local nested, compiled = ('do '):rep(195) .. ('end '):rep(195), 0
        local function descend()
          pcallk(descend)
          table.sort(setmetatable({ 3, 1, 2 }, {}), function(a, b) return a < b end)
          compiled = compiled + (load(nested) and 1 or 0)
        end
        descend()
        return compiled";
    let descend = move || lua().eval::<i64>(source).unwrap();
    let levels = thread::Builder::new().stack_size(256 << 10).spawn(descend).unwrap().join();
    assert!(levels.unwrap() > 2);
}

#[test]
fn a_name_that_c_was_given_is_counted_and_freed_with_its_code() {
    let source = "local name, ask = ('n'):rep(200000), new 'namelength 1 1; settop 0'
        local function size() collectgarbage() return collectgarbage 'count' * 1024 / #name end
        local start = size()
        local f = load(('local %s return function() return %s end'):format(name, name))()
        local loaded = size()
        ask(f)
        local named = size()
        f = nil
        return (named - loaded + 0.5) // 1, (size() - start + 0.5) // 1";
    assert_eq!(lua().eval::<(i64, i64)>(source).unwrap(), (1, 0));
}
