//! Which functions get baseline code, and that it gives way when what it assumes changes.

use ciranda::{ErrorKind, Jit, Lua};

use crate::Log;
use crate::choices::MANY_FUNCTIONS;

const MADE: &str = "made baseline code";

/// Runs a script that must get baseline code, and returns its result, which must be the interpreter's.
#[track_caller]
fn result_of(script: &str) -> String {
    let log = Log::default();
    let result: String = log.state(Jit::Baseline).eval(script).unwrap();
    assert!(log.count(MADE) > 0 && log.count("compiled") == 0, "{:#?}", log.lines());
    assert_eq!(result, log.state(Jit::Off).eval::<String>(script).unwrap());
    result
}

/// Calls `f` often, then does `change`, and gives the last result before that and the first after.
fn across(definitions: &str, change: &str) -> String {
    result_of(&format!(
        "{definitions}
        local before
        for _ = 1, 300 do before = f() end
        {change}
        return tostring(before) .. ' ' .. tostring(f())"
    ))
}

#[test]
fn a_large_program_gets_it_for_code_that_would_not_gain_from_being_optimised() {
    let script = "local names = { one = 1, two = 2 }
        local function lookup(name) return names[name] or names[name .. ''] end
        local function rare(name) return names[name] end
        for _ = 1, 600000 do lookup 'one' end
        for _ = 1, 100 do rare 'two' end";
    let made = |script: &str| {
        let log = Log::default();
        let mut lua = log.state(Jit::On);
        lua.load("script", script).unwrap().call::<()>(&mut lua, ()).unwrap();
        [2, 3].map(|line| log.count(&format!("{MADE} for script:{line}:")))
    };
    assert_eq!(made(&format!("{MANY_FUNCTIONS} {script}")), [1, 0]);
    assert_eq!(made(script), [0, 0]);
}

#[test]
fn a_global_or_a_field_that_it_takes_as_constant_may_change() {
    let global = "limit = 1 local function f() return limit end";
    assert_eq!(across(global, "limit = 2"), "1 2");
    assert_eq!(across(global, "rawset(_G, 'limit', 3)"), "1 3");
    assert_eq!(across(global, "_G['lim' .. 'it'] = nil"), "1 nil");
    assert_eq!(across(global, "for n = 1, 9 do limit = n end"), "1 9");
    let weak = "local cache, kept = setmetatable({}, { __mode = 'v' }), {} cache.entry = kept
        local function f() return cache.entry ~= nil end";
    assert_eq!(across(weak, "kept = nil collectgarbage()"), "true false");
}

#[test]
fn a_method_of_strings_may_change() {
    let method = "local function f() return (('a'):upper()) end";
    assert_eq!(across(method, "string.upper = string.len"), "A 1");
    assert_eq!(across(method, "getmetatable('').__index = { upper = string.byte }"), "A 97");
    assert_eq!(
        across(method, "debug.setmetatable('', { __index = { upper = type } })"),
        "A string"
    );
}

#[test]
fn an_upvalue_that_it_takes_as_constant_may_change() {
    let upvalue =
        "local n, m = 1, 5 local function f() return n end local function g() return m end";
    assert_eq!(across(upvalue, "debug.setupvalue(f, 1, 2)"), "1 2");
    assert_eq!(across(upvalue, "debug.setlocal(1, 1, 3)"), "1 3");
    assert_eq!(across(upvalue, "debug.upvaluejoin(f, 1, g, 1)"), "1 5");
}

#[test]
fn a_function_may_get_a_second_closure() {
    let maker = "local function make(n) return function() return n end end local f = make(1)";
    assert_eq!(across(maker, "f = make(2)"), "1 2");
}

#[test]
fn its_shapes_outlive_their_tables() {
    let constructor =
        "local function f() local t = { left = 1 } t.right = 2 return next(t, 'left') end";
    let churn = "collectgarbage() collectgarbage()
        kept = {} for n = 1, 50 do kept[n] = { ['key' .. n] = n } end";
    assert_eq!(across(constructor, churn), "right right");
}

#[test]
fn it_counts_as_memory_and_is_freed_with_its_function() {
    let log = Log::default();
    let mut lua = log.state(Jit::Baseline);
    let used = |lua: &mut Lua| lua.collect_garbage().map(|()| lua.memory_used()).unwrap();
    let fill =
        "kept = {} for n = 1, 100 do kept[n] = load 'for i = 1, 200 do x = i end' kept[n]() end";
    lua.eval::<()>(&format!("{fill} kept = nil")).unwrap();
    let before = used(&mut lua);
    lua.eval::<()>(fill).unwrap();
    assert!(used(&mut lua) > before + 100 * 4096);
    lua.eval::<()>("kept = nil").unwrap();
    assert!(used(&mut lua) < before + 50_000);
}

#[test]
fn no_script_has_it_made_without_end() {
    let log = Log::default();
    let script = "local n = 0 local function f() return n end
        for round = 1, 200 do
          for _ = 1, 100 do f() end
          debug.sethook(function() end, '', 1000) f() debug.sethook() collectgarbage()
        end";
    log.state(Jit::Baseline).eval::<()>(script).unwrap();
    assert!((3..=20).contains(&log.count(MADE)), "{:#?}", log.lines());
}

#[test]
fn a_fuel_limit_stops_long_library_calls_at_the_same_place() {
    let script = format!(
        "{MANY_FUNCTIONS}
        local list, text = {{ ('x'):rep(200):byte(1, -1) }}, ('ab'):rep(500)
        local key, none = 'absent', function(n) return list[n] end
        steps = 0
        while true do
          none(table.unpack(list)) table.move(list, 1, 200, 1) text:find '[xy]'
          for _ = 1, 200 do none(list[key], list[key]) end
          steps = steps + 1
        end"
    );
    let steps = [Jit::Off, Jit::On].map(|choice| {
        let log = Log::default();
        let mut lua = log.state(choice);
        lua.set_fuel_limit(Some(1_500_000));
        assert_eq!(lua.eval::<()>(&script).unwrap_err().kind(), ErrorKind::Fuel);
        assert_eq!(log.count(MADE) > 0, choice != Jit::Off);
        lua.set_fuel_limit(None);
        lua.get::<i64>("steps").unwrap()
    });
    assert_eq!(steps[0], steps[1]);
}

#[test]
fn it_is_freed_once_it_has_been_withdrawn() {
    let mut lua = Log::default().state(Jit::Baseline);
    let used = |lua: &mut Lua| lua.collect_garbage().map(|()| lua.memory_used()).unwrap();
    let fill = "limit, kept = 1, {}
        for n = 1, 100 do kept[n] = load 'for i = 1, 200 do local x = limit end' kept[n]() end";
    lua.eval::<()>(fill).unwrap();
    let before = used(&mut lua);
    lua.eval::<()>("limit = 2").unwrap();
    assert!(used(&mut lua) < before - 50 * 4096);
}
