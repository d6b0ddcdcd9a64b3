//! The options that concern the compiler of hot code.

use crate::Folder;

const HOT: &str = "local sum = 0\nfor i = 1, 1e5 do sum = sum + i end\nprint(sum)";
const WARM: &str = "local sum = 0\nfor i = 1, 10 do sum = sum + i end\nprint(sum)";

#[track_caller]
fn compiles(line: &str) -> bool {
    let folder = Folder::new().with("hot.lua", HOT).with("warm.lua", WARM);
    let outcome = folder.run(&format!("unset CIRANDA_JIT; {line}"));
    assert!(["5000050000\n", "55\n"].contains(&&*outcome.stdout), "{line}: {outcome:?}");
    outcome.stderr.contains("jit: compiled the loop at ")
}

#[test]
fn hot_code_is_compiled_unless_the_user_says_otherwise() {
    assert!(compiles("ciranda --jit-log hot.lua"));
    assert!(!compiles("ciranda --jit-log warm.lua"));
    assert!(compiles("ciranda --jit-log --jit eager warm.lua"));
    assert!(!compiles("ciranda --jit-log --jit=off hot.lua"));
}

#[test]
fn the_variable_gives_way_to_options() {
    assert!(!compiles("CIRANDA_JIT=off ciranda --jit-log hot.lua"));
    assert!(compiles("CIRANDA_JIT=off ciranda --jit-log --jit on hot.lua"));
    assert!(compiles("CIRANDA_JIT=off ciranda --jit-log -E hot.lua"));
    assert!(compiles("CIRANDA_JIT= ciranda --jit-log hot.lua"));
}

#[test]
fn the_sandbox_interprets_unless_an_option_asks() {
    assert!(!compiles("ciranda --jit-log --sandbox hot.lua"));
    assert!(compiles("ciranda --jit-log --sandbox --jit on hot.lua"));
}

#[test]
fn a_wrong_mode_is_named() {
    let complaint = "needs 'on', 'off' or 'eager', not 'fast'";
    Folder::new().fails("ciranda --jit fast -v", &format!("'--jit' {complaint}"));
    Folder::new().fails("CIRANDA_JIT=fast ciranda -v", &format!("CIRANDA_JIT {complaint}"));
}

#[test]
fn perf_is_told_the_name_of_compiled_code() {
    let line = "sh -c 'echo $$ >pid; echo 1 2 stale >/tmp/perf-$$.map
                exec ciranda --jit on --jit-perf-map hot.lua' >/dev/null
                map=/tmp/perf-$(cat pid).map; cut -d ' ' -f 3- $map; rm $map";
    Folder::new().with("hot.lua", HOT).prints(line, "stubs\nthe loop at hot.lua:2\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_worker_compiles_only_if_its_parent_does() {
    // Compiled code is the only executable memory that belongs to no file.
    let script = r#"print(require "ciranda.worker".spawn(function()
          for i = 1, 1e5 do x = i end
          return io.open("/proc/self/maps"):read("a"):find(" r%-xp 0+ 00:00 0 *\n") ~= nil
        end):await())"#;
    let folder = Folder::new().with("s.lua", script);
    folder.prints("ciranda --jit on s.lua", "true\n");
    folder.prints("ciranda --jit off s.lua", "false\n");
}
