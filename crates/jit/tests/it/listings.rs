//! What the optimisations leave of a few small loops.

use ciranda::Jit;

use crate::Log;

/// Checks the IR of the last unit that `source` has compiled.
fn check(name: &str, source: &str) {
    let log = Log::default();
    let mut lua = log.builder(true).jit(Jit::On).build().unwrap();
    lua.load("test", source).unwrap().call::<()>(&mut lua, ()).unwrap();
    let listing = log.lines().into_iter().rfind(|line| line.starts_with("block0")).unwrap();
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, listing);
    });
}

#[test]
fn guards_and_loads_leave_the_loop() {
    check(
        "hoisting",
        "local options, sum = { scale = 0.5 }, 0.0
         for i = 1, 50000 do sum = sum + i * options.scale / 2 end",
    );
}

#[test]
fn methods_are_inlined_and_their_objects_are_never_made() {
    check(
        "inlining",
        "local Point = {}
         Point.__index = Point
         function Point.new(x) return setmetatable({ x = x }, Point) end
         function Point:doubled() return Point.new(2 * self.x) end
         local function run()
           local sum = 0
           for i = 1, 50000 do sum = sum + Point.new(i):doubled().x end
         end
         run()",
    );
}

#[test]
fn a_branch_that_has_never_run_is_a_guard() {
    check(
        "unreached",
        "local sum = 0
         for i = 1, 50000 do
           if i < 0 then error('negative') end
           sum = sum + i % 8
         end",
    );
}
