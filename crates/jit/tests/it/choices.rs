//! What is judged to be worth compiling.

use ciranda::Jit;

use crate::Log;

/// The lines of the log that say what was compiled, less its size.
fn compiled(script: &str) -> Vec<String> {
    let log = Log::default();
    let mut lua = log.state(Jit::On);
    lua.load("script", script).unwrap().call::<()>(&mut lua, ()).unwrap();
    let name =
        |line: &String| Some(line.strip_prefix("compiled ")?.rsplit_once(": ")?.0.to_owned());
    log.lines().iter().filter_map(name).collect()
}

#[test]
fn a_tiny_function_that_calls_itself_is_compiled() {
    let script = "local function fibonacci(n)
          if n < 2 then return n end
          return fibonacci(n - 1) + fibonacci(n - 2)
        end
        fibonacci(24)";
    assert_eq!(compiled(script), ["the function at script:1"]);
}

#[test]
fn a_loop_that_only_resumes_is_compiled_and_then_its_coroutine() {
    let script = "local partner = coroutine.create(function(n) while true do n = coroutine.yield(n + 1) end end)
        local n = 0
        for _ = 1, 30000 do local _, reply = coroutine.resume(partner, n) n = reply end";
    assert_eq!(compiled(script), ["the loop at script:3", "what follows the call at script:1"]);
}

/// Runs enough functions to count as a large program.
pub const MANY_FUNCTIONS: &str =
    "local kept = {} for i = 1, 200 do kept[i] = load('return ' .. i) kept[i]() end";

#[test]
fn a_large_program_compiles_a_loop_that_runs_for_long_and_not_a_brief_one() {
    let script = format!(
        "{MANY_FUNCTIONS}
        local function brief() local sum = 0 for i = 1, 20000 do sum = sum + i end end
        local function long() local sum = 0 for i = 1, 300000 do sum = sum + i end end
        brief() long()"
    );
    assert_eq!(compiled(&script), ["the loop at script:3"]);
}

#[test]
fn a_few_long_functions_make_a_large_program_too() {
    let script =
        "kept = {}
        for i = 1, 10 do kept[i] = load('return function(x) ' .. ('x = x + 1 '):rep(500) .. 'end')() kept[i](0) end
        local function brief() local sum = 0 for i = 1, 20000 do sum = sum + i end end brief()";
    assert_eq!(compiled(script), [""; 0]);
    let drops_them = script.replace("end brief()", "end kept = nil collectgarbage() brief()");
    assert_eq!(compiled(&drops_them), ["the loop at script:3"]);
}

#[test]
fn compiling_stops_while_it_does_not_repay_itself_and_then_goes_on() {
    let script = format!(
        "{MANY_FUNCTIONS}
        local source = 'local sum = 0 for i = 1, 60000 do sum = sum + i end'
        for _ = 1, 60 do load(source, '=brief')() end
        local function long() local sum = 0 for i = 1, 3000000 do sum = sum + i end end
        long()"
    );
    let units = compiled(&script);
    assert!((2..30).contains(&units.len()), "{units:?}");
    assert_eq!(units.last().unwrap(), "the loop at script:4");
}

#[test]
fn a_large_program_compiles_what_only_compiled_code_calls_or_resumes() {
    let steps = "x = (x * 3 + 1) & 0xffff ".repeat(20);
    let called = format!(
        "{MANY_FUNCTIONS}
        local function leaf(x) {steps} return x end
        local function caller(f, turns) for i = 1, turns do local x = i {steps} f(x) end end
        caller(math.abs, 400000) caller(leaf, 100000)"
    );
    let units = compiled(&called);
    assert!(units.iter().any(|unit| unit == "the function at script:2"), "{units:?}");

    let resumed = format!(
        "{MANY_FUNCTIONS}
        local function body(x) x = coroutine.yield(x) {steps} return x end
        for i = 1, 150000 do local co = coroutine.create(body) coroutine.resume(co, i) coroutine.resume(co, i) end"
    );
    let units = compiled(&resumed);
    assert!(units.iter().any(|unit| unit == "what follows the call at script:2"), "{units:?}");
}
