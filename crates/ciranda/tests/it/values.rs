//! Conversions, tables, handles, environments and modules.

use std::collections::{BTreeMap, HashMap};

use ciranda::{Bytes, ErrorKind, Function, Lua, Result, Table, Value, Variadic};

use crate::support::{chunk, failure, lua, run};

#[test]
fn numbers_convert_only_without_loss() {
    let mut lua = lua();
    assert_eq!(
        lua.eval::<(u8, i64, f64, f32)>("255.0, '0x10', 1 << 53, 0.1").unwrap(),
        (255, 16, 9007199254740992.0, 0.1)
    );
    let cases = [
        (failure::<u8>(&mut lua, "256"), "256 is out of range for u8"),
        (failure::<usize>(&mut lua, "-1"), "-1 is out of range for usize"),
        (failure::<i64>(&mut lua, "1.5"), "number has no integer representation"),
        (failure::<i64>(&mut lua, "2^63"), "number has no integer representation"),
        (
            failure::<f64>(&mut lua, "(1 << 53) + 1"),
            "9007199254740993 has no exact representation as f64",
        ),
        (
            failure::<f64>(&mut lua, "math.maxinteger"),
            "9223372036854775807 has no exact representation as f64",
        ),
        (failure::<f32>(&mut lua, "1e300"), "1e+300 is out of range for f32"),
        (failure::<bool>(&mut lua, "0"), "boolean expected, got number"),
        (failure::<i64>(&mut lua, "return"), "number expected, got no value"),
    ];
    for (error, message) in cases {
        assert_eq!(
            (error.kind(), error.message()),
            (ErrorKind::Conversion, &*format!("bad result #1 ({message})"))
        );
    }
    let error = lua.set("x", u64::MAX).unwrap_err();
    assert_eq!(error.message(), "18446744073709551615 is out of range for a Lua integer");
}

#[test]
fn strings_are_bytes() {
    let mut lua = lua();
    lua.set("raw", &b"a\0\xff"[..]).unwrap();
    assert_eq!(lua.eval::<Bytes>("raw .. raw").unwrap().0, b"a\0\xffa\0\xff");
    assert_eq!(
        lua.get::<String>("raw").unwrap_err().message(),
        "global 'raw': string is not valid UTF-8"
    );
    assert_eq!(lua.eval::<(String, char)>("1.0, 'é'").unwrap(), ("1.0".into(), 'é'));
}

#[test]
fn lists_of_values_adjust_as_in_lua() {
    let mut lua = lua();
    let echo = chunk(&mut lua, "return select('#', ...), ...");
    let (count, first, rest): (usize, Option<i64>, Variadic<String>) =
        echo.call(&mut lua, (None::<i64>, Variadic(vec!["a", "b"]))).unwrap();
    assert_eq!((count, first, rest.0), (3, None, vec!["a".into(), "b".into()]));
    assert_eq!(
        echo.call::<(usize, Option<bool>, Option<bool>)>(&mut lua, ()).unwrap(),
        (0, None, None)
    );
    let many: Variadic<u32> = (0..5000).collect();
    assert_eq!(echo.call::<(usize, Variadic<u32>)>(&mut lua, many.clone()).unwrap(), (5000, many));
}

#[test]
fn collections_go_there_and_back() {
    let mut lua = lua();
    let value =
        BTreeMap::from([("a".to_string(), vec![[1, 2], [3, 4]]), ("b".to_string(), vec![])]);
    lua.set("value", value.clone()).unwrap();
    run(&mut lua, "assert(value.a[2][1] == 3 and #value.b == 0)");
    assert_eq!(lua.get::<BTreeMap<String, Vec<[i32; 2]>>>("value").unwrap(), value);

    let error = failure::<HashMap<String, Vec<i64>>>(&mut lua, "{ a = { 1, {} } }");
    assert_eq!(error.message(), "bad result #1 (.a: [2]: number expected, got table)");
    let error = failure::<HashMap<String, i64>>(&mut lua, "{ 1, ['1'] = 2 }");
    assert!(error.message().contains("converts to the same as another key"), "{error}");
}

#[test]
fn a_small_table_cannot_become_a_vast_rust_value() {
    let mut lua = Lua::builder().memory_limit(4 << 20).build().unwrap();
    run(&mut lua, "function repeated(x) local t = {} for i = 1, 1000 do t[i] = x end return t end");
    assert_eq!(
        failure::<Vec<String>>(&mut lua, "repeated(('x'):rep(1e6))").kind(),
        ErrorKind::Memory
    );
    assert_eq!(
        failure::<Variadic<Value>>(&mut lua, "table.unpack(repeated(('x'):rep(1e6)))").kind(),
        ErrorKind::Memory
    );

    lua.set_memory_limit(None);
    lua.set_fuel_limit(Some(100_000));
    let error =
        failure::<Vec<Vec<Vec<Vec<u8>>>>>(&mut lua, "repeated(repeated(repeated(repeated(1))))");
    assert_eq!(error.kind(), ErrorKind::Fuel);
}

#[test]
fn table_operations_use_metamethods_unless_raw() {
    let mut lua = lua();
    let metatable: Table = lua
        .eval("{ __index = function(_, k) return k .. '?' end, __newindex = function(t, k, v) rawset(t, k, 2 * v) end, __len = function() return 9 end }")
        .unwrap();
    let table = lua.table().unwrap();
    table.set_metatable(&mut lua, Some(&metatable)).unwrap();
    table.push(&mut lua, 4).unwrap();
    table.raw_set(&mut lua, "plain", 4).unwrap();
    assert_eq!(table.get::<String>(&mut lua, "who").unwrap(), "who?");
    assert_eq!(table.raw_get::<Option<String>>(&mut lua, "who").unwrap(), None);
    assert_eq!((table.len(&mut lua).unwrap(), table.raw_len(&mut lua).unwrap()), (9, 0));
    let pairs: Vec<(String, i64)> = table.pairs(&mut lua).collect::<Result<_>>().unwrap();
    assert_eq!(pairs, [("10".into(), 8), ("plain".into(), 4)]);
    let found = table.metatable(&mut lua).unwrap();
    assert!(lua.raw_equals(found, &metatable).unwrap());
    assert!(table.raw_set(&mut lua, f64::NAN, 1).unwrap_err().message().contains("NaN"));
}

#[test]
fn iteration_goes_on_after_a_pair_that_does_not_convert() {
    let mut lua = lua();
    let table: Table = lua.eval("{ 1, {}, 3 }").unwrap();
    let values: Vec<_> = table.pairs::<i64, i64>(&mut lua).map(Result::ok).collect();
    assert_eq!(values, [Some((1, 1)), None, Some((3, 3))]);
}

#[test]
fn a_handle_keeps_its_value_until_it_is_dropped_on_any_thread() {
    let mut lua = lua();
    let table: Table =
        lua.eval("local t = {}; weak = setmetatable({ t }, { __mode = 'v' }); return t").unwrap();
    let is_alive = chunk(&mut lua, "collectgarbage(); return weak[1] ~= nil");
    drop(table.clone());
    assert!(is_alive.call::<bool>(&mut lua, ()).unwrap());
    std::thread::spawn(move || drop(table)).join().unwrap();
    assert!(!is_alive.call::<bool>(&mut lua, ()).unwrap());
}

#[test]
fn a_handle_works_only_with_its_own_state() {
    let (mut first, mut second) = (lua(), lua());
    let function: Function = first.get("print").unwrap();
    assert_eq!(function.call::<()>(&mut second, ()).unwrap_err().kind(), ErrorKind::Misuse);
    drop(first);
    assert_eq!(
        second.set("f", function).unwrap_err().message(),
        "this handle belongs to another Lua state"
    );
}

#[test]
fn chunks_have_their_own_environments_and_names() {
    let mut lua = lua();
    let environment = lua.table().unwrap();
    lua.load_in(&environment, "a.lua", "x = 1").unwrap().call::<()>(&mut lua, ()).unwrap();
    assert_eq!(environment.get::<i64>(&mut lua, "x").unwrap(), 1);
    assert_eq!(lua.get::<Option<i64>>("x").unwrap(), None);

    let error = lua.load("bad.lua", "\nx = = 1").unwrap_err();
    assert_eq!(
        (error.kind(), error.message()),
        (ErrorKind::Syntax, "bad.lua:2: unexpected symbol near '='")
    );

    let binary: Bytes = lua.eval("string.dump(function() return 7 end)").unwrap();
    assert_eq!(lua.load("b", &binary).unwrap_err().kind(), ErrorKind::Syntax);
    assert_eq!(lua.load_binary("b", &binary).unwrap().call::<i64>(&mut lua, ()).unwrap(), 7);
}

#[test]
fn require_finds_the_modules_of_the_host() {
    let source = |name: &str| (name == "found").then(|| "return ... .. ' source'".into());
    let mut lua = Lua::builder().module_source(source).build().unwrap();
    lua.module("ready", "a value").unwrap();
    let loader = chunk(&mut lua, "loads = (loads or 0) + 1; return 'preloaded'");
    lua.preload("lazy", &loader).unwrap();
    let found: Variadic<String> = lua
        .eval("require 'ready', require 'lazy', require 'lazy', require 'found', loads")
        .unwrap();
    assert_eq!(found.0, ["a value", "preloaded", "preloaded", "found source", "1"]);
}

#[test]
fn a_state_moves_between_threads() {
    let mut lua = lua();
    run(
        &mut lua,
        "next_number = coroutine.wrap(function() coroutine.yield(1) return 2 end); next_number()",
    );
    assert_eq!(
        std::thread::spawn(move || lua.eval::<i64>("next_number()").unwrap()).join().unwrap(),
        2
    );
}

#[test]
fn a_field_is_set_alike_whether_or_not_it_is_there() {
    let mut lua = lua();
    let script = "local t = setmetatable({ kept = 1, erased = 1 }, { __newindex = function(_, k) note(k) end })
        t.erased = nil
        return t";
    let table: Table = lua.eval(script).unwrap();
    let long = "long".repeat(20);
    for name in ["kept", "erased", "new", &long] {
        table.set(&mut lua, name, "value").unwrap();
    }
    assert_eq!(lua.get::<Vec<String>>("log").unwrap(), ["erased", "new", &long]);
    assert_eq!(table.get::<String>(&mut lua, "kept").unwrap(), "value");

    // The interpreter has cached where `x` comes from by the time that the host changes that.
    run(
        &mut lua,
        "class = { __index = { x = 1 } }; local o = setmetatable({}, class); function x() return o.x end x() x()",
    );
    let (class, other): (Table, Table) = lua.eval("class, { x = 2 }").unwrap();
    class.set(&mut lua, "__index", other).unwrap();
    assert_eq!(lua.eval::<i64>("x()").unwrap(), 2);
}

#[test]
fn a_missing_field_or_method_is_named() {
    let mut lua = lua();
    let script =
        "setmetatable({ n = 2 }, { __index = { times = function(t, k) return t.n * k end } })";
    let table: Table = lua.eval(script).unwrap();
    assert_eq!(table.call_method::<i64>(&mut lua, "times", 21).unwrap(), 42);
    let error = table.call_method::<()>(&mut lua, "plus", ()).unwrap_err();
    assert_eq!(error.message(), "method 'plus': function expected, got nil");
    let error = table.get::<Table>(&mut lua, "n").unwrap_err();
    assert_eq!(error.message(), "field 'n': table expected, got number");
}

#[test]
fn source_may_start_with_a_byte_order_mark() {
    let mut lua = lua();
    for source in ["\u{feff}6 * 7\r\n", "\u{feff}#!/usr/bin/env ciranda\r\nreturn 42\r\n"] {
        assert_eq!(lua.eval::<i64>(source).unwrap(), 42);
    }
}

#[test]
fn a_mistake_after_a_leading_length_operator_is_not_skipped() {
    let error = failure::<()>(&mut lua(), "#log +");
    assert_eq!(error.message(), "eval:1: unexpected symbol near <eof>");
}
