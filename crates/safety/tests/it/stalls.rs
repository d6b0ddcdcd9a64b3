//! Work that has no call or loop in it must still bring the next look at the deadline nearer.

use std::cell::Cell;
use std::rc::Rc;

use ciranda::{Lua, internal};

const TURNS: usize = 10;

#[test]
fn an_error_that_may_have_taken_a_search_ends_the_slice() {
    for failure in ["string.rep", "function() return {} + 1 end"] {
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
