//! Work that has no call or loop in it must still bring the next look at the deadline nearer.

use std::cell::Cell;
use std::rc::Rc;

use ciranda::{Lua, internal};
use ciranda_vm::limits::INSTRUCTIONS_PER_FUEL;

const TURNS: usize = 10;

#[test]
fn a_long_run_of_instructions_costs_fuel_in_proportion() {
    const UNITS: usize = 8;
    let run = "x = x + 1 ".repeat(UNITS * INSTRUCTIONS_PER_FUEL);
    let mut lua = Lua::new().unwrap();
    for source in [
        format!("for _ = 1, {TURNS} do {run} end"),
        format!("for _ in pairs({{ ('x'):rep({TURNS}):byte(1, -1) }}) do {run} end"),
        format!("local n = 0 repeat n = n + 1 {run} until n == {TURNS}"),
        format!("local function f() {run} error() end for _ = 1, {TURNS} do pcall(f) end"),
    ] {
        let main = lua.load("long", format!("local x = 0 {source}")).unwrap();
        let before = lua.fuel_used();
        main.call::<()>(&mut lua, ()).unwrap();
        let fuel = (lua.fuel_used() - before) as usize;
        assert!(fuel >= TURNS * UNITS, "{fuel} for {}", &source[..30]);
    }
}

#[test]
fn an_error_that_may_have_taken_a_search_ends_the_slice() {
    for failure in ["string.rep", "function() return {} + 1 end", "error, 'far', 1000"] {
        let mut lua = Lua::new().unwrap();
        let main =
            lua.load("errors", format!("for _ = 1, {TURNS} do pcall({failure}) end")).unwrap();
        let looks = Rc::new(Cell::new(0));
        let counter = Rc::clone(&looks);
        internal::vm(&mut lua).set_watchdog(Some(Box::new(move || {
            counter.update(|count| count + 1);
            None
        })));
        main.call::<()>(&mut lua, ()).unwrap();
        assert!(looks.get() >= TURNS, "{} looks for {failure}", looks.get());
    }
}
