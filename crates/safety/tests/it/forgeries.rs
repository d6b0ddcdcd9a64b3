//! Binary chunks that verify, but that no compiler would make.

use std::sync::Arc;

use ciranda::Lua;
use ciranda_bytecode::{Capture, Reg, chunk};
use ciranda_compiler::Options;

/// Calls of library functions that go on after they have called `meddle`.
const CALLS: [&str; 7] = [
    "string.gsub(text, '.', meddle)",
    "string.gsub(text, '(.)', setmetatable({}, { __index = meddle }))",
    "string.format('%s ' .. text .. ' %s', setmetatable({}, { __tostring = meddle }), text)",
    "table.sort({ 3, 1, 2, 5, 4 }, meddle)",
    "table.concat(setmetatable({}, { __index = meddle }), text, 1, 5)",
    "table.move(setmetatable({}, { __index = meddle }), 1, 5, 2, {})",
    "print(setmetatable({}, { __tostring = meddle }), text)",
];

/// A closure may capture any register, even one that later holds a library function's argument.
#[test]
fn an_upvalue_cannot_change_the_arguments_of_a_running_library_function() {
    let mut lua = Lua::builder().output(|_| {}).fuel_limit(10_000_000).build().unwrap();
    lua.eval::<()>("text = ('x'):rep(50)").unwrap();
    for call in CALLS {
        let source = format!(
            "local victim
            local function meddle() calls = calls + 1 if calls == 2 then victim = '' end return 'y' end
            return select('#', {call})"
        );
        let mut main = ciranda_compiler::compile(source.as_bytes(), b"=forged", Options::default())
            .map(|compiled| Arc::unwrap_or_clone(compiled.main))
            .unwrap();
        let captures = &main.children[0].captures;
        let victim = captures.iter().position(|it| *it == Capture::Local(Reg(0))).unwrap();
        for register in (0..main.frame_size).map(Reg) {
            for calls in [0, 1] {
                Arc::make_mut(&mut main.children[0]).captures[victim] = Capture::Local(register);
                let forged = lua.load_binary("forged", &chunk::write(None, &main, false)).unwrap();
                lua.set("calls", calls).unwrap();
                // It may well be an error, but not a panic.
                let _ = forged.call::<()>(&mut lua, ());
                assert!(lua.get::<i64>("calls").unwrap() > calls, "{call} has not called back");
            }
        }
    }
}
