//! Long operations cost fuel in proportion, so a loop of them is stopped as soon as any other.

use ciranda::{Budget, Cx, Lua, Step};

use crate::support::{run, task};

#[test]
fn a_loop_of_work_that_cannot_pause_is_still_preempted() {
    let mut lua = Lua::new().unwrap();
    lua.define("work", |cx: &mut Cx| cx.use_fuel(1_000_000)).unwrap();
    run(&mut lua, "source = ('x = 1 '):rep(5000)");
    for work in ["work()", "load(source)"] {
        let mut task = task(&mut lua, &format!("for i = 1, 100 do turns = i; {work} end"));
        assert_eq!(task.step::<()>(&mut lua, Budget::fuel(100)).unwrap(), Step::OutOfFuel);
        assert!(lua.get::<u32>("turns").unwrap() <= 2, "{work}");
    }
}
