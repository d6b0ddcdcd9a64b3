//! Compiled code stops, waits and uses memory as interpreted code does.

use std::thread;
use std::time::Duration;

use ciranda::{Budget, Cx, ErrorKind, FairLock, Function, Jit, Libs, Lua, Step};

use crate::Log;

const COMPILING: [Jit; 4] = [Jit::On, Jit::Eager, Jit::Faulty, Jit::Baseline];

/// Never ends, and uses most kinds of instruction. `steps` says how far it has come.
pub const BUSY: &str = "
    local Shape = {}
    Shape.__index = Shape
    function Shape:area() return self.side * self.side end
    local function sum(...) local total = 0 for _, n in ipairs { ... } do total = total + n end return total end
    local function depth(n) if n == 0 then return 0 end return 1 + depth(n - 1) end
    local next_id = coroutine.wrap(function() for id = 1, math.huge do coroutine.yield(id) end end)
    local function walk(n) if n > 0 then walk(n - 1); coroutine.yield(n); walk(n - 1) end end
    local function once(n) return n + coroutine.yield(n, n) end
    steps = 0
    while true do
      local shape = setmetatable({ side = steps % 7 }, Shape)
      steps = steps + 1
      for _, value in pairs(shape) do steps = steps + sum(value, shape:area()) % 2 end
      steps = steps + depth(5) + #('n' .. next_id())
      pcall(function() steps = steps + 1; assert(steps % 64 > 0) end)
      for n in coroutine.wrap(function() walk(2) end) do steps = steps + n end
      local thread = coroutine.create(once)
      steps = steps + select('#', coroutine.resume(thread, 1)) + select(2, coroutine.resume(thread, 2))
      for i = 1, 3 do steps = steps + math.max(i, 2) end
      rawset(shape, 'side', tonumber(steps) + math.random(1) + #string.char(('ab'):byte(1, 2)))
      steps = steps + rawget(shape, next(shape)) % 2 + math.fmod(tonumber('7'), 2) + #('abcd'):sub(2, 3)
    end";

fn steps(lua: &mut Cx) -> i64 {
    lua.get("steps").unwrap()
}

#[test]
fn a_fuel_limit_stops_a_script_at_the_same_place() {
    for limit in (0..8).map(|step| 100_000 + 5 * step).chain([4_000, 9_999, 10_001]) {
        let outcome = |choice| {
            let log = Log::default();
            let mut lua = log.state(choice);
            lua.set_fuel_limit(Some(limit));
            let error = lua.eval::<()>(BUSY).unwrap_err();
            assert!(choice == Jit::Off || limit < 100_000 || log.count("compiled") > 0);
            assert_eq!(error.kind(), ErrorKind::Fuel);
            lua.set_fuel_limit(None);
            (steps(&mut lua), error.traceback().map(ToString::to_string))
        };
        let expected = outcome(Jit::Off);
        COMPILING.into_iter().for_each(|it| assert_eq!(outcome(it), expected, "{it:?}, {limit}"));
    }
}

#[test]
fn a_task_is_preempted_at_the_same_places() {
    let places = |choice| -> Vec<i64> {
        let log = Log::default();
        let mut lua = log.state(choice);
        let busy = lua.load("busy", BUSY).unwrap();
        let mut task = lua.task(&busy, ()).unwrap();
        let step = |budget| {
            assert_eq!(task.step::<()>(&mut lua, Budget::fuel(budget)).unwrap(), Step::OutOfFuel);
            steps(&mut lua)
        };
        let places = (1_000..1_300).map(step).collect();
        assert_eq!(log.count("compiled") > 0, choice != Jit::Off);
        places
    };
    let expected = places(Jit::Off);
    COMPILING.into_iter().for_each(|choice| assert_eq!(places(choice), expected, "{choice:?}"));
}

#[test]
fn a_deadline_and_an_interrupt_stop_compiled_loops() {
    let loops =
        ["while true do end", "local function f() return f() end f()", "::a:: goto a", BUSY];
    for source in loops {
        let log = Log::default();
        let mut lua = log.state(Jit::Eager);
        lua.set_timeout(Some(Duration::from_millis(200)));
        assert_eq!(lua.eval::<()>(source).unwrap_err().kind(), ErrorKind::Deadline);
        assert!(log.count("compiled") > 0, "{source}");

        lua.set_timeout(None);
        let interrupt = lua.interrupt_handle();
        let other = thread::spawn(move || {
            thread::sleep(Duration::from_millis(20));
            interrupt.trigger();
        });
        assert_eq!(lua.eval::<()>(source).unwrap_err().kind(), ErrorKind::Interrupted);
        other.join().unwrap();
    }
}

#[test]
fn endless_recursion_fits_a_small_native_stack() {
    let recursions = [
        "local function f(n) return 1 + f(n + 1) end f(1)",
        "local function f(n) local _, e = pcall(f, n + 1) error(e, 0) end f(1)",
        "local t = setmetatable({}, { __index = function(t, n) return 1 + t[n + 1] end }) return t[1]",
        "local function f(n) return 1 + coroutine.wrap(f)(n + 1) end f(1)",
        "local function f(s) return (s:gsub('.', f)) end f('a')",
    ];
    let run = move || {
        for (choice, source) in COMPILING.iter().flat_map(|&it| recursions.map(|s| (it, s))) {
            let error = Log::default().state(choice).eval::<()>(source).unwrap_err();
            assert!(error.to_string().contains("stack overflow"), "{source}: {error}");
        }
    };
    thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}

#[test]
fn code_counts_as_memory_and_is_freed_with_its_function() {
    let log = Log::default();
    let mut lua = log.state(Jit::Eager);
    let used = |lua: &mut Lua| lua.collect_garbage().map(|()| lua.memory_used()).unwrap();
    let fill =
        "kept = {} for n = 1, 200 do kept[n] = load 'for i = 1, 9 do x = i end' kept[n]() end";
    lua.eval::<()>(&format!("{fill} kept = nil")).unwrap();
    let before = used(&mut lua);
    lua.eval::<()>(fill).unwrap();
    assert!(log.count("compiled") >= 400);
    assert!(used(&mut lua) > before + 200 * 4096);
    lua.eval::<()>("kept = nil").unwrap();
    assert!(used(&mut lua) < before + 50_000);
}

#[test]
fn code_gives_way_to_data_under_a_memory_limit() {
    let log = Log::default();
    let mut lua = log.builder(false).jit(Jit::Eager).memory_limit(1 << 20).build().unwrap();
    let source = "local kept, sum = {}, 0
        for n = 1, 300 do kept[n] = load 'local s = 0 for i = 1, 9 do s = s + i end return s' end
        for _, f in ipairs(kept) do sum = sum + f() end
        return sum";
    assert_eq!(lua.eval::<i64>(source).unwrap(), 300 * 45);
    let kept = log.count("compiled") - log.count("discarded");
    assert!((1..32).contains(&kept), "{kept}");
}

#[test]
fn no_script_has_a_loop_compiled_without_end() {
    let log = Log::default();
    let source = "for round = 1, 300 do
        local name = 'f' .. round
        local class = setmetatable({}, { __index = { [name] = round, get = function() return round end } })
        run = run or function(object) local sum = 0 for _ = 1, 500 do sum = sum + object.get() end end
        run(class)
        collectgarbage()
      end";
    log.state(Jit::Eager).eval::<()>(source).unwrap();
    assert!(log.count("discarded") > 0 && log.count("compiled") <= 40, "{:#?}", log.lines());
}

#[test]
fn threads_of_one_universe_take_turns_in_compiled_code() {
    let log = Log::default();
    let mut lua = log.state(Jit::Eager);
    let source = "turn = 0
        return function(mine) for _ = 1, 50 do while turn % 4 ~= mine do end turn = turn + 1 end end";
    let take_turns: Function = lua.eval(source).unwrap();
    let shared = lua.share(FairLock::default());
    shared.set_hand_off(Some(Duration::ZERO));
    thread::scope(|scope| {
        for mine in 0..4 {
            let (shared, take_turns) = (&shared, &take_turns);
            scope.spawn(move || take_turns.call::<()>(&mut shared.lock(), mine).unwrap());
        }
    });
    assert_eq!(shared.lock().get::<i64>("turn").unwrap(), 200);
    assert!(log.count("compiled") > 0);
}

#[test]
fn a_safe_state_interprets_unless_its_host_asks() {
    let compiles = |choose: fn(ciranda::Builder) -> ciranda::Builder| {
        let log = Log::default();
        let mut lua = choose(log.builder(false)).build().unwrap();
        lua.eval::<()>("local n = 0 for i = 1, 1e5 do n = n + i end").unwrap();
        log.count("compiled") > 0
    };
    assert!(compiles(|builder| builder));
    assert!(!compiles(|builder| builder.libs(Libs::Safe)));
    assert!(compiles(|builder| builder.libs(Libs::Safe).jit(Jit::On)));
}

#[cfg(target_os = "linux")]
#[test]
fn no_page_is_both_writable_and_executable() {
    let log = Log::default();
    let mut lua = log.state(Jit::Eager);
    lua.eval::<()>("for i = 1, 9 do x = i end").unwrap();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(log.count("compiled") > 0 && !maps.contains(" rwx"), "{maps}");
}
