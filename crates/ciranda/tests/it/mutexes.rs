//! The script mutex between tasks. `threads` has it between OS threads.

use ciranda::{Budget, Lua, Step, Task};

use crate::support::{chunk, failure, log, lua, run, task};

fn with_mutex() -> Lua {
    let mut lua = lua();
    let mutex = lua.mutex().unwrap();
    lua.set("m", mutex).unwrap();
    lua
}

fn parked(lua: &mut Lua, script: &str) -> Task {
    let mut task = task(lua, script);
    assert_eq!(task.step::<()>(lua, Budget::UNLIMITED).unwrap(), Step::Pending);
    task
}

#[test]
fn tasks_are_served_in_order() {
    let mut lua = with_mutex();
    let worker = chunk(
        &mut lua,
        "for i = 1, 2 do local _ <close> = m:lock(); note(...); pause(); note(...) end",
    );
    let calls = ["a", "b", "c"].map(|name| lua.spawn::<()>(&worker, name).unwrap());
    calls.into_iter().for_each(|call| lua.block_on(call).unwrap());
    assert_eq!(log(&mut lua).concat(), "aabbccaabbcc");
}

#[test]
fn a_dead_task_loses_its_mutex_and_its_place_in_the_queue() {
    let mut lua = with_mutex();
    let holder = parked(&mut lua, "m:lock() forever()");
    let [waiting, granted, mut last] = [(); 3].map(|()| parked(&mut lua, "m:lock() note 'locked'"));
    for task in [waiting, holder, granted] {
        task.cancel(&mut lua).unwrap();
    }
    assert_eq!(last.step::<()>(&mut lua, Budget::UNLIMITED).unwrap(), Step::Done(()));
    assert_eq!(log(&mut lua), ["locked"]);
    run(&mut lua, "assert(not m:is_locked())");
}

#[test]
fn a_coroutine_keeps_its_mutex_across_a_yield() {
    let mut lua = with_mutex();
    let body = chunk(&mut lua, "local _ <close> = m:lock() coroutine.yield()");
    let mut task = lua.coroutine(&body).unwrap().task(&mut lua, ()).unwrap();
    assert_eq!(task.step::<()>(&mut lua, Budget::UNLIMITED).unwrap(), Step::Yielded(()));
    run(&mut lua, "assert(m:try_lock() == nil)");
    assert_eq!(task.step::<()>(&mut lua, Budget::UNLIMITED).unwrap(), Step::Done(()));
    run(&mut lua, "assert(m:try_lock())");
}

#[test]
fn a_wait_that_could_never_end_is_an_error() {
    let mut lua = with_mutex();
    let error = failure::<()>(&mut lua, "local _ <close> = m:lock(); m:lock()");
    assert_eq!(error.message(), "eval:1: attempt to lock a mutex that the caller already holds");
    let _holder = parked(&mut lua, "m:lock() forever()");
    assert!(
        failure::<()>(&mut lua, "m:lock()").message().contains("where no task can be suspended")
    );
}

#[test]
fn an_old_guard_cannot_unlock_for_somebody_else() {
    run(
        &mut with_mutex(),
        "local old = m:lock(); old:unlock(); m:lock(); old:unlock(); assert(m:is_locked())",
    );
}

#[test]
fn a_killed_call_loses_its_mutex() {
    let mut lua = with_mutex();
    lua.set_fuel_limit(Some(1000));
    failure::<()>(&mut lua, "m:lock() while true do end");
    lua.set_fuel_limit(None);
    run(&mut lua, "assert(not m:is_locked())");
}
