//! A save shows a script nothing new, and a restore gives it nothing new.

use ciranda::{Bytes, Cx, Libs, Lua, Result, Table, Value};

use crate::{failure, full_state, run, state};

const PRELUDE: &str = "local secret = 'hunter2'
    function check(guess) local leak = secret return guess == leak end
    function checker() return function(guess) return guess == secret end end
    function wait() local hidden = secret coroutine.yield() return hidden == nil end
    sealed = function() return setmetatable({}, { __metatable = false, secret }) end
    function users() return ('user=bob ' .. secret):gmatch 'user=(%w+)' end
    function later(body) return require('ciranda.task').lazy(body, secret) end
    scrubbed = { [secret] = 1, other = 2 }
    scrubbed[secret] = nil";

fn sandbox() -> Lua {
    let mut lua = state(Lua::builder().libs(Libs::Safe));
    lua.eval::<()>(PRELUDE).unwrap();
    lua
}

fn forged(source: &str) -> Bytes {
    run(&mut full_state(), &format!("return persist.save({source})")).unwrap()
}

fn run_in<R: ciranda::FromLuaMulti + Send + 'static>(
    cx: &mut Cx,
    environment: &Table,
    source: &str,
) -> Result<R> {
    let main = cx.load_in(environment, "guest.lua", source)?;
    ciranda_runtime::call(cx, &main, ())
}

#[test]
fn the_hosts_lua_functions_stay_closed() {
    for (source, expected) in [
        ("persist.save(checker())", "a function that is not this script's own (at value)"),
        ("persist.save(users())", "an iterator that is not this script's own (at value)"),
        ("persist.save(later(check))", "a task that is not this script's own (at value)"),
        ("persist.save(later(string.len))", "a task that is not this script's own (at value)"),
        ("persist.save(sealed())", "a protected metatable (at value, its metatable)"),
        (
            "local co = coroutine.wrap(function() wait() end) co() persist.save(co)",
            "a call of a function that is not this script's own (at value, which waits at eval:4)",
        ),
    ] {
        assert_eq!(failure(&mut sandbox(), source), format!("cannot save {expected}"));
    }
}

#[test]
fn what_a_script_has_made_stays_its_own_when_the_host_restores_it() {
    let (mut first, mut second, mut bytes) = (sandbox(), sandbox(), Vec::new());
    let source = "own, theirs = { ('a b'):gmatch '%a', task.lazy(string.len, 'four') }, users()
        persist.save(own)";
    run::<()>(&mut first, source).unwrap();
    first.persist().save_state([], &mut bytes).unwrap();
    second.persist().restore_state(&bytes[..]).unwrap();
    let source =
        "local copy = persist.restore(persist.save(own)) return copy[1]() .. copy[2]:await()";
    assert_eq!(run::<String>(&mut second, source).unwrap(), "a4");
    let expected = "cannot save an iterator that is not this script's own (at value)";
    assert_eq!(failure(&mut second, "persist.save(theirs)"), expected);
}

#[test]
fn a_task_that_the_library_has_spawned_for_a_script_is_its_own() {
    let source = "local channel = task.channel()
        local waiting = task.spawn(task.timeout, 9, channel.recv, channel)
        task.sleep(1)
        local copy = persist.restore(persist.save { channel, waiting })
        copy[1]:send(7)
        return copy[2]:await()";
    assert_eq!(run::<i64>(&mut sandbox(), source).unwrap(), 7);
}

#[test]
fn only_the_real_require_or_package_leads_to_the_modules() {
    for (pretence, is_real) in [
        ("require = true", false),
        ("require = print", false),
        ("package = { loaded = {} }", false),
        ("require = real_require", true),
        ("package = real_package", true),
    ] {
        let mut lua = full_state();
        lua.set("bytes", forged("os.execute")).unwrap();
        let source = format!(
            "local real_require, real_package = require, package
             require, package, os, debug = nil
             {pretence}
             return (pcall(persist.restore, bytes))"
        );
        assert_eq!(run(&mut lua, &source).ok(), Some(is_real), "{pretence}");
    }
}

#[test]
fn no_secret_is_in_the_bytes() {
    let source = "local own = { __metatable = 'mine' }
        local slow = setmetatable({}, { __index = function() coroutine.yield() end })
        local co = coroutine.wrap(function()
          check('guess')
          local _ = slow.key
          return { 1, 2, 3, 4, 5 }
        end)
        co()
        local bytes = persist.save { co, check, scrubbed, setmetatable({}, own), own }
        local copy = persist.restore(bytes)
        return bytes:find 'hunter2' == nil, #copy[1](), copy[2] == check, getmetatable(copy[4])";
    assert_eq!(run(&mut sandbox(), source).ok(), Some((true, 5, true, "mine".to_owned())));
}

#[test]
fn a_forged_name_reaches_only_what_the_script_could() {
    let mut lua = full_state();
    lua.eval::<()>(
        "require 'ciranda.persist' require 'ciranda.task'
         local execute, hidden = os.execute, io
         function build() return execute and hidden end
         os.execute, io, debug, package.loaded.io, package.loaded.debug = nil",
    )
    .unwrap();
    for (value, needed) in [
        ("os.execute", "the function 'os.execute'"),
        ("task.lazy(os.execute)", "the function 'os.execute'"),
        ("io.stdout.write", "the function 'io.file.write'"),
        ("io", "the table 'io'"),
        ("debug.getupvalue", "the function 'debug.getupvalue'"),
    ] {
        lua.set("bytes", forged(&format!("{{ {value} }}"))).unwrap();
        let expected =
            format!("cannot restore: the save needs {needed}, which is not available here");
        assert_eq!(failure(&mut lua, "persist.restore(bytes)"), expected);
    }
}

#[test]
fn an_isolated_environment_saves_its_own_and_restores_into_itself() {
    for is_required_first in [false, true] {
        let mut lua = full_state();
        lua.eval::<()>(PRELUDE).unwrap();
        if is_required_first {
            lua.eval::<()>("require 'ciranda.persist'").unwrap();
        }
        let (first, second) =
            (lua.isolated_environment().unwrap(), lua.isolated_environment().unwrap());
        run_in::<()>(
            &mut lua,
            &first,
            "function count() for i = 1, 9 do coroutine.yield(name .. i) end end",
        )
        .unwrap();
        let source = "name = 'first' co = coroutine.wrap(count) co()
            return require('ciranda.persist').save { co, _G, string, require, load }";
        let bytes: Bytes = run_in(&mut lua, &first, source).unwrap();
        second.set(&mut lua, "bytes", bytes).unwrap();
        let source = "name = 'second' persist = require 'ciranda.persist'
            local t = persist.restore(bytes)
            return t[1](), t[2] == _ENV and t[3] == string and t[4] == require and t[5] == load";
        assert_eq!(run_in(&mut lua, &second, source).ok(), Some(("second2".to_owned(), true)));

        let neighbours: Value = first.get(&mut lua, "co").unwrap();
        second.set(&mut lua, "neighbours", neighbours).unwrap();
        for source in ["persist.save(neighbours)", "persist.save(checker())"] {
            let error = run_in::<()>(&mut lua, &second, source).unwrap_err();
            assert!(error.message().contains("not this script's own"), "{error}");
        }
        for value in [
            "os.exit",
            "io",
            "require",
            "load",
            "collectgarbage",
            "math.randomseed",
            "getmetatable ''",
        ] {
            second.set(&mut lua, "bytes", forged(&format!("{{ {value} }}"))).unwrap();
            let error = run_in::<()>(&mut lua, &second, "persist.restore(bytes)").unwrap_err();
            assert!(error.message().ends_with("which is not available here"), "{value}: {error}");
        }
        second
            .set(&mut lua, "bytes", forged("{ persist.restore, function() escaped = true end }"))
            .unwrap();
        let source =
            "local t = persist.restore(bytes) t[2]() return t[1] == persist.restore and escaped";
        assert!(run_in::<bool>(&mut lua, &second, source).unwrap());
        assert!(lua.eval::<bool>("escaped == nil").unwrap());
    }
}
