//! Saves of a state that has a debugger.

use std::sync::Arc;

use ciranda::debug::{Action, Code, Debugger, Event, Point, ReportedErrors};
use ciranda::{Budget, Cx, Step};

use crate::full_state;

/// Hears of every point and error, and stops at none.
struct Listener;

impl Debugger for Listener {
    fn points(&self, code: Code<'_>) -> Vec<Point> {
        code.points()
    }

    fn event(&self, _: &mut Cx, _: Event) -> Action {
        Action::Continue
    }
}

const SCRIPT: &str = "local function count(...) return select('#', ...) end
    local function three() return 1, 2, 3 end
    local failed = coroutine.create(function() local missing; return missing.field end)
    coroutine.resume(failed)
    local total = 0
    for turn = 1, 20 do
      total = total + count(three()) + #{ three() }
      local function handler(number) for _ = 1, 10 do number = number + 1 end return number end
      total = total + select(2, xpcall(error, handler, turn))
    end
    result = total .. ' ' .. coroutine.status(failed) .. ' ' .. debug.getinfo(failed, 0).currentline";

#[test]
fn the_traps_of_breakpoints_and_errors_are_left_out() {
    let mut saves = 0;
    for fuel in 1..8 {
        let mut lua = full_state();
        lua.attach_debugger(Arc::new(Listener));
        lua.report_errors(ReportedErrors::All);
        let main = lua.load("main.lua", SCRIPT).unwrap();
        let mut main = lua.task(&main, ()).unwrap();
        while !matches!(main.step(&mut lua, Budget::fuel(fuel)).unwrap(), Step::Done(())) {
            let mut bytes = Vec::new();
            if let Err(error) = lua.persist().save_state([&main], &mut bytes) {
                assert!(error.message().contains("whose error is with the debugger"), "{error}");
                continue;
            }
            let mut other = full_state();
            let mut task = other.persist().restore_state(&bytes[..]).unwrap().remove(0);
            assert!(matches!(task.step(&mut other, Budget::UNLIMITED), Ok(Step::Done(()))));
            assert_eq!(other.get::<String>("result").unwrap(), "530 dead 3");
            saves += 1;
        }
    }
    assert!(saves > 100, "{saves}");
}
