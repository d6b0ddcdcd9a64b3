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
