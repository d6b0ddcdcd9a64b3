//! Libraries, limits, repeatable runs and isolation.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ciranda::{Budget, Cx, ErrorKind, Function, Libs, Lua};

use crate::runaways::{PRELUDE, RUNAWAYS};
use crate::support::{chunk, failure, log, lua, run, task};

fn sandbox(memory_limit: usize) -> Lua {
    Lua::builder().libs(Libs::Safe).memory_limit(memory_limit).build().unwrap()
}

#[test]
fn safe_libraries_reach_nothing_outside() {
    let script = r#"
        assert(not (io or debug or dofile or loadfile or package.path or package.loadlib or package.searchpath))
        assert(not (os.execute or os.getenv or os.exit or os.remove or os.rename or os.tmpname or os.setlocale))
        assert(not pcall(require, "io") and not pcall(require, "debug"))
        local binary = string.dump(function() end)
        assert(not load(binary) and not load(binary, "b", "b"))
    "#;
    run(&mut sandbox(1 << 20), script);
    assert_eq!(
        Lua::builder().libs(Libs::None).build().unwrap().eval::<i64>("print or 1 + 1").unwrap(),
        2
    );
}

#[test]
fn with_the_services_fixed_a_run_repeats_exactly() {
    let transcript = |seed| {
        let output = Arc::new(Mutex::new(Vec::<u8>::new()));
        let sink = output.clone();
        let builder =
            Lua::builder().libs(Libs::Safe).seed(seed).clock(|| Duration::from_secs(86_400));
        let mut lua = builder
            .output(move |text| sink.lock().unwrap().extend(text))
            .fuel_limit(1 << 30)
            .build()
            .unwrap();
        let script = r#"
            local t = {}
            for i = 1, 200 do t[{}], t["k" .. math.random(1000)], t[i + 0.5], t[function() end] = i, i, i, i end
            for k, v in pairs(t) do print(k, v) end
            math.randomseed()
            print(math.random(0), os.time(), os.clock(), os.date(), print, coroutine.create(print), ("%p"):format(t))
        "#;
        run(&mut lua, script);
        (std::mem::take(&mut *output.lock().unwrap()), lua.fuel_left())
    };
    assert_eq!(transcript(1), transcript(1));
    assert_ne!(transcript(1).0, transcript(2).0);
}

#[test]
fn isolated_scripts_cannot_change_what_others_see() {
    let modules =
        |name: &str| (name == "counter").then(|| "leaked = true; return { n = 0 }".into());
    let mut lua = Lua::builder().module_source(modules).build().unwrap();
    run(
        &mut lua,
        "api = setmetatable({ nested = { value = 1 } }, { __index = { inherited = 1 } })",
    );
    run(
        &mut lua,
        "package.loaded.shared = { value = 1 }; local lazy = { value = 1 }; package.preload.lazy = function() return lazy end",
    );
    let vandal = r#"
        local function wreck(t, seen)
            if type(t) ~= "table" or seen[t] then return end
            seen[t] = true
            wreck(getmetatable(t), seen)
            for k, v in next, t do wreck(v, seen); if type(v) ~= "function" or t ~= _G then t[k] = nil end end
        end
        load("x = 1")()
        assert(x == 1 and require "string" == string and not pcall(require, "debug"))
        assert(not pcall(collectgarbage, "stop") and not io and not os.exit and not math.randomseed)
        require("counter").n = 5
        wreck({ getmetatable(""), require "shared", require "lazy", load("return _ENV")() }, {})
        print = nil
    "#;
    let victim = r#"
        assert(x == nil and leaked == nil and print and ("a"):upper() == "A" and string.upper and math.pi)
        assert(api.nested.value == 1 and api.inherited == 1)
        assert(require("shared").value == 1 and require("lazy").value == 1 and require("counter").n == 0)
    "#;
    let [before, attacked] = [(); 2].map(|()| lua.isolated_environment().unwrap());
    lua.load_in(&attacked, "vandal", vandal).unwrap().call::<()>(&mut lua, ()).unwrap();
    for environment in [before, lua.isolated_environment().unwrap(), lua.globals()] {
        lua.load_in(&environment, "victim", victim).unwrap().call::<()>(&mut lua, ()).unwrap();
    }
}

#[test]
fn the_memory_limit_counts_whatever_a_script_can_grow() {
    const LIMIT: usize = 2 << 20;
    let mut lua = sandbox(LIMIT);
    for script in [
        "local t = {} while true do t[#t + 1] = {} end",
        "local t = {} for i = 1, 1e9 do t['k' .. i] = i end",
        "local s = 'x' while true do s = s .. s end",
        "local function deep() return 1 + deep() end deep()",
        "local t = {} while true do t[#t + 1] = coroutine.create(print) end",
        "local f, e = load(('x = { 1, 2, 3 } '):rep(50000)); if not f then error(e, 0) end",
        "return ('x'):rep(1 << 30)",
        "return table.concat({ ('x'):rep(1e6):byte(1, 1e4) }, ('y'):rep(1e4))",
        "return ('x'):rep(1e5):gsub('.', ('y'):rep(1e3))",
    ] {
        assert_eq!(
            lua.eval::<()>(script).map_err(|error| error.kind()),
            Err(ErrorKind::Memory),
            "{script}"
        );
        assert!(lua.memory_used() <= LIMIT + (128 << 10), "{script}");
        assert_eq!(lua.eval::<usize>("#('x'):rep(1e6)").unwrap(), 1_000_000, "after {script}");
    }
    assert_eq!(lua.set("big", "x".repeat(2 * LIMIT)).unwrap_err().kind(), ErrorKind::Memory);
}

#[test]
fn garbage_alone_never_trips_the_memory_limit() {
    let mut lua = sandbox(2 << 20);
    lua.define("make", |_: &mut Cx, size: usize| Ok(("x".repeat(size), vec![0; size / 32])))
        .unwrap();
    run(&mut lua, "collectgarbage 'stop'; kept = ('k'):rep(1 << 20)");
    run(
        &mut lua,
        "for i = 1, 50 do make(3e5); local _ = ('x'):rep(3e5) end for i = 1, 1e5 do local _ = { i } end",
    );
    for _ in 0..50 {
        lua.set("latest", "y".repeat(300_000)).unwrap();
    }
}

fn stops_every_runaway(expected: ErrorKind, limit: impl Fn(&mut Cx)) {
    for runaway in RUNAWAYS {
        let mut lua = sandbox(8 << 20);
        run(&mut lua, PRELUDE);
        chunk(&mut lua, runaway.setup).call::<()>(&mut lua, 1).unwrap();
        let script = chunk(&mut lua, runaway.script);
        limit(&mut lua);
        assert_eq!(
            script.call::<()>(&mut lua, ()).unwrap_err().kind(),
            expected,
            "{}",
            runaway.name
        );

        let mut task = lua.task(&script, ()).unwrap();
        limit(&mut lua);
        assert_eq!(
            task.step::<()>(&mut lua, Budget::UNLIMITED).unwrap_err().kind(),
            expected,
            "{}",
            runaway.name
        );

        lua.set_fuel_limit(Some(1000));
        lua.set_timeout(None);
        assert_eq!(lua.eval::<i64>("6 * 7").unwrap(), 42, "{}", runaway.name);
    }
}

#[test]
fn fuel_stops_every_runaway() {
    stops_every_runaway(ErrorKind::Fuel, |cx| cx.set_fuel_limit(Some(50_000)));
}

#[test]
fn a_deadline_stops_every_runaway() {
    stops_every_runaway(ErrorKind::Deadline, |cx| cx.set_timeout(Some(Duration::from_millis(5))));
}

#[test]
fn an_interrupt_stops_every_runaway() {
    stops_every_runaway(ErrorKind::Interrupted, |cx| {
        let interrupt = cx.interrupt_handle();
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(5));
            interrupt.trigger();
        });
    });
}

#[test]
fn a_host_function_cannot_swallow_a_kill() {
    let mut lua = lua();
    lua.define("swallow", |cx: &mut Cx, f: Function| Ok(f.call::<()>(cx, ()).is_ok())).unwrap();
    lua.set_fuel_limit(Some(10_000));
    let script =
        "local a <close> = closer 'a'; swallow(function() while true do end end); note 'went on'";
    assert_eq!(failure::<()>(&mut lua, script).kind(), ErrorKind::Fuel);
    assert_eq!(log(&mut lua), ["a: fuel limit exceeded"]);
}

#[test]
fn dropping_a_sandbox_is_bounded() {
    let mut lua = sandbox(8 << 20);
    run(&mut lua, PRELUDE);
    run(&mut lua, "kept = {} for i = 1, 1000 do kept[i] = setmetatable({}, { __gc = spin }) end");
    let script = "local _ <close> = setmetatable({}, { __close = spin }) spin()";
    let mut tasks: Vec<_> = (0..100).map(|_| task(&mut lua, script)).collect();
    for task in &mut tasks {
        assert_eq!(task.step::<()>(&mut lua, Budget::fuel(100)).unwrap(), ciranda::Step::OutOfFuel);
    }
    drop(lua);
}

#[test]
fn finalisers_run_when_a_state_ends() {
    for (work, end) in [(10, drop as fn(Lua)), (2_000_000, Lua::close)] {
        let (mut lua, (sender, finished)) = (sandbox(1 << 20), std::sync::mpsc::channel());
        lua.define("finish", move |_: &mut Cx| Ok(sender.send(()).is_ok())).unwrap();
        run(
            &mut lua,
            &format!(
                "kept = setmetatable({{}}, {{ __gc = function() for i = 1, {work} do end finish() end }})"
            ),
        );
        end(lua);
        assert_eq!(finished.iter().count(), 1);
    }
}
