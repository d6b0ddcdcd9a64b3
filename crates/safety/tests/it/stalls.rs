//! Work that has no call or loop in it must still bring the next look at the deadline nearer.

use std::cell::Cell;
use std::rc::Rc;

use ciranda::Lua;
use ciranda_vm::HasVm;

const TURNS: usize = 10;

#[test]
fn an_error_that_may_have_taken_a_search_ends_the_slice() {
    for failure in ["string.rep", "function() return {} + 1 end"] {
        let mut lua = Lua::new().unwrap();
        let main =
            lua.load("errors", format!("for _ = 1, {TURNS} do pcall({failure}) end")).unwrap();
        let looks = Rc::new(Cell::new(0));
        let counter = Rc::clone(&looks);
        lua.vm().set_watchdog(Some(Box::new(move |_| {
            counter.update(|count| count + 1);
            None
        })));
        main.call::<()>(&mut lua, ()).unwrap();
        assert!(looks.get() >= TURNS, "{} looks for {failure}", looks.get());
    }
}

/// Each takes time in proportion to `size`, the length of the data that [`DATA`] makes.
const LONG_OPERATIONS: [&str; 14] = [
    "list[size] = 1 list[size] = nil return #list",
    "list[size] = 1 list[size] = nil return rawlen(list)",
    "list[size] = 1 list[size] = nil table.insert(list, 1, 1)",
    "list[size] = 1 list[size] = nil table.sort(list)",
    "list[size] = nil list[size] = 1 return next(list)",
    "list[size] = nil list[size] = 1 for _ in pairs(list) do end",
    "return text == twin",
    "return text < twin",
    "return rawequal(text, twin)",
    "return map[twin]",
    "map[twin] = 2",
    "return rawget(map, twin)",
    "rawset(map, twin, 2)",
    "return next(map, twin)",
];

const DATA: &str = "
    list, text, twin = {}, ('x'):rep(size), ('x'):rep(size)
    map = { [text] = 1 }
    for i = 1, size do list[i] = 1 end
    for i = 1, size do list[i] = nil end
";

#[test]
fn one_operation_on_large_data_uses_fuel_in_proportion() {
    const SIZE: u64 = 1 << 14;
    const FUEL: u64 = 1 << 30;
    for operation in LONG_OPERATIONS {
        let mut lua = Lua::new().unwrap();
        lua.set("size", SIZE).unwrap();
        lua.eval::<()>(DATA).unwrap();
        let main = lua.load("operation", operation).unwrap();
        // The later turns take the paths that the interpreter has learnt.
        for turn in 0..TURNS {
            lua.set_fuel_limit(Some(FUEL));
            main.call::<()>(&mut lua, ()).unwrap();
            let used = FUEL - lua.fuel_left().unwrap();
            assert!(used >= SIZE / 128, "{used} units in turn {turn} of {operation}");
            lua.eval::<()>("list[1] = nil").unwrap();
        }
    }
}
