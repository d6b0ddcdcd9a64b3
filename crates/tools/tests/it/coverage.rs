use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use ciranda_tools::{Coverage, FileCoverage};

use crate::{run, state};

fn cover(source: &str) -> FileCoverage {
    let mut lua = state();
    let coverage = Coverage::start(&mut lua);
    run(&mut lua, source);
    coverage.report().files.remove(Path::new("main.lua")).unwrap()
}

#[test]
fn the_report_of_a_file_leaves_out_what_only_closes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap().join("a.lua");
    let source = "\u{feff}#!/usr/bin/env lua
        local Account = {}
        function Account:deposit(amount)
          if amount < 0 then
            error 'negative'
          end -- of the check
          return amount
        end
        local function unused()
          return 1
        end
        Account['a,b'] = function(n) while n > 0 do n = n - 1 end end
        for i = 1, 3 do
          pcall(function() Account:deposit(i) Account['a,b'](5) end)
        end";
    fs::write(&path, source.replace('\n', "\r\n")).unwrap();
    let mut lua = state();
    let coverage = Coverage::start(&mut lua);
    lua.set("path", path.to_str().unwrap()).unwrap();
    lua.eval::<()>("dofile(path)").unwrap();

    let (mut report, mut lcov) = (coverage.report(), Vec::new());
    report.files.retain(|name, _| *name == path);
    report.write_lcov(&mut lcov).unwrap();
    let expected = "FN:3,Account:deposit FN:9,unused FN:12,Account.a_b FN:14,function@14 \
        FNDA:3,Account:deposit FNDA:0,unused FNDA:3,Account.a_b FNDA:3,function@14 FNF:4 FNH:3 \
        DA:2,1 DA:3,1 DA:4,3 DA:5,0 DA:7,3 DA:10,0 DA:12,19 DA:13,4 DA:14,6 LF:9 LH:7 end_of_record ";
    let expected = format!("TN:\nSF:{}\n{}", path.display(), expected.replace(' ', "\n"));
    assert_eq!(String::from_utf8(lcov).unwrap(), expected);
}

#[test]
fn tasks_and_workers_are_counted() {
    let file = cover(
        "local task, worker = require 'ciranda.task', require 'ciranda.worker'
         task.spawn(function()
           task.sleep(0) end)
         worker.map(function(n)
           if n > 2 then
             return n end end, { 1, 2, 3, 4, 5 }):await()",
    );
    assert_eq!([3, 5].map(|line| file.lines[&line]), [2, 5]);
    assert_eq!(Vec::from_iter(file.functions.iter().map(|function| function.calls)), [1, 5]);
}

#[test]
fn the_lines_of_hot_code_are_counted_exactly() {
    let file = cover(
        "local function step(i)
           if i % 10000 == 0 then
             i = 0
           end
           return i
         end
         for i = 1, 50000 do step(i) end",
    );
    assert_eq!([2, 3].map(|line| file.lines[&line]), [50_000, 5]);
    assert_eq!(file.functions[0].calls, 50_000);
}

#[test]
fn counting_can_start_when_code_has_been_compiled() {
    let mut lua = state();
    run(&mut lua, "function f(n)\n for i = 1, n do\n x = i\n end\n end\n f(5000)");
    let coverage = Coverage::start(&mut lua);
    lua.eval::<()>("f(3000)").unwrap();
    let lines = &coverage.report().files[Path::new("main.lua")].lines;
    assert_eq!([2, 3].map(|line| lines[&line]), [3001, 3000]);
}

#[test]
fn the_lines_after_an_error_or_a_last_yield_have_not_run() {
    let file = cover(
        "local proxy = setmetatable({}, { __index = function() coroutine.yield() end })
         local function f(x, t)
           local a = x + 1
           local b = t.field
           return a
         end
         for i = 1, 2000 do pcall(f, 1, {}) pcall(f, nil) coroutine.wrap(f)(1, proxy) end",
    );
    assert_eq!([3, 4, 5].map(|line| file.lines[&line]), [6000, 4000, 2000]);
}

#[test]
fn lines_are_counted_exactly_through_recursive_metamethods_hooks_and_kills() {
    let file = cover(
        "local node = setmetatable({}, { __index = function(t, n)
           local below = n - 1
           local x = n > 0 and t[below] or error 'bottom'
           local y = x end })
         pcall(function() return node[9] end)
         local function f()
           local a = 1
           local b = 2
           local c = 3
         end
         for line = 7, 9 do
           local co = coroutine.create(f)
           debug.sethook(co, function(_, at) assert(at ~= line) end, 'l')
           coroutine.resume(co)
         end",
    );
    assert_eq!([2, 3, 7, 8, 9].map(|line| file.lines[&line]), [10, 10, 3, 2, 1]);

    let source = "n = 0\nwhile true do\n n = n + 1\n local t = { 'x' .. n }\n m = n\nend";
    for fuel in 1000..1020 {
        let mut lua = state();
        let coverage = Coverage::start(&mut lua);
        let main = lua.load("main.lua", source).unwrap();
        lua.set_fuel_limit(Some(fuel));
        main.call::<()>(&mut lua, ()).unwrap_err();
        let lines = &coverage.report().files[Path::new("main.lua")].lines;
        assert_eq!([lines[&3], lines[&5]], ["n", "m"].map(|name| lua.get::<u64>(name).unwrap()));
    }
}

#[test]
fn the_counts_of_a_chunk_that_is_loaded_again_and_again_add_up() {
    let file = cover(
        "for i = 1, 100 do
           load('\\n\\n\\n\\n\\n\\nx = 1', '@main.lua')()
           collectgarbage()
         end",
    );
    assert_eq!(file.lines[&7], 100);
}

#[test]
fn a_call_of_select_that_spans_lines_is_counted() {
    let file = cover(
        "local function f(...)
           local x = select(
             1, ...)
         end
         for i = 1, 10 do f(i) end",
    );
    assert_eq!([2, 3].map(|line| file.lines[&line]), [20, 10]);
}

#[test]
fn a_line_that_closes_variables_runs_once() {
    let file = cover(
        "local guard = setmetatable({}, { __close = function() end })
         local function f(x)
           local a <close> = guard
           local b <close> = guard
           return x
         end
         for i = 1, 3 do f(i) end",
    );
    assert_eq!(file.lines[&5], 3);
}

#[test]
fn the_line_after_a_yield_is_counted_in_hot_code() {
    let file = cover(
        "local generator = coroutine.wrap(function()
           for i = 1, math.huge do
             if i % 1000 == 0 then
               coroutine.yield(i)
               rare = i
             end
             coroutine.yield(i)
           end
         end)
         for i = 1, 20500 do generator() end",
    );
    assert_eq!([4, 5].map(|line| file.lines[&line]), [20, 20]);
}

/// That is how luacov counts its lines.
#[test]
fn the_counts_are_those_of_a_line_hook() {
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../lua-tests/language");
    let (mut compared, mut lines, mut exact) = (0, 0, 0);
    for path in fs::read_dir(programs).unwrap().map(|entry| entry.unwrap().path()) {
        let source = fs::read(&path).unwrap_or_default();
        let is_plain = !["debug", "os.", "io."]
            .iter()
            .any(|word| String::from_utf8_lossy(&source).contains(word));
        if path.extension().is_none_or(|extension| extension != "lua") || !is_plain {
            continue;
        }
        let start = || {
            let mut lua = ciranda::Lua::builder().output(|_| {}).build().unwrap();
            let main = lua.load("main.lua", &source).unwrap();
            (lua, main)
        };
        let (mut lua, main) = start();
        let coverage = Coverage::start(&mut lua);
        // A hook would take too long over the longer programs.
        lua.set_fuel_limit(Some(5_000));
        if main.call::<()>(&mut lua, ()).is_err() {
            continue;
        }
        let mut counts = coverage.report().files[Path::new("main.lua")].lines.clone();
        counts.retain(|_, count| *count > 0);

        let ((mut lua, main), (sender, heard)) = (start(), std::sync::mpsc::channel());
        lua.set_hook(ciranda::debug::HookEvents::new().lines(), move |cx, _| {
            let frame = cx.current_frame().unwrap();
            if frame.function().source(cx)?.is_some_and(|source| source.chunk == "main.lua") {
                frame.line(cx)?.into_iter().for_each(|line| sender.send(line).unwrap());
            }
            Ok(())
        });
        main.call::<()>(&mut lua, ()).unwrap();
        let mut expected = BTreeMap::new();
        heard.try_iter().for_each(|line| *expected.entry(line).or_insert(0) += 1);
        assert!(counts.keys().eq(expected.keys()), "{}: {counts:?}", path.display());
        for (line, count) in counts {
            assert!(count <= expected[&line], "{}:{line}", path.display());
            (lines, exact) = (lines + 1, exact + usize::from(count == expected[&line]));
        }
        compared += 1;
    }
    assert!(compared >= 10, "{compared}");
    assert!(exact * 100 >= lines * 99, "{exact} of {lines}");
}
