//! A driver beside tasks that it does not run: those that the host steps, the family of its own
//! caller, and those on other threads.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ciranda::{Budget, Cx, FairLock, Lua, Step, Task};
use ciranda_runtime::{Progress, Runtime, run, step};

use crate::{call, vm};

/// A state in which a driver that would sleep for ever fails instead.
fn watched_vm(runtime: Runtime) -> Lua {
    let (mut lua, _) = vm(Lua::builder(), runtime);
    lua.set_timeout(Some(Duration::from_secs(20)));
    lua
}

fn stepped(cx: &mut Cx, source: &str) -> Task {
    let function = cx.load("stepped.lua", source).unwrap();
    cx.task(&function, ()).unwrap()
}

#[test]
fn timers_fire_under_a_driver_while_a_stepped_task_is_ready() {
    for is_virtual in [false, true] {
        let mut lua = watched_vm(Runtime::new().virtual_time(is_virtual));
        let mut ready = stepped(&mut lua, "return 1");
        let nap = lua.load("nap.lua", "task.sleep(0.05)").unwrap();
        ciranda_runtime::call::<()>(&mut lua, &nap, ()).unwrap();
        let nap = lua.spawn::<()>(&nap, ()).unwrap();
        lua.block_on(nap).unwrap();
        assert_eq!(ready.step(&mut lua, Budget::UNLIMITED).unwrap(), Step::Done(1));
    }
}

#[test]
fn timers_fire_under_a_nested_driver_while_a_sibling_of_its_caller_is_ready() {
    let mut lua = watched_vm(Runtime::new());
    lua.define("nap", |cx: &mut Cx| call::<i64>(cx, "task.sleep(0.05) return 1")).unwrap();
    let source = "local sibling = task.spawn(math.abs, 2) return nap() + sibling:await()";
    assert_eq!(call::<i64>(&mut lua, source).unwrap(), 3);
}

#[test]
fn a_stepped_task_can_end_a_wait_between_steps_but_not_during_a_call() {
    let mut lua = watched_vm(Runtime::new());
    let mut sender = stepped(&mut lua, "channel:send(1)");
    let error = call::<()>(&mut lua, "channel = task.channel() channel:recv()").unwrap_err();
    assert!(error.message().starts_with("deadlock"), "{error}");

    lua.eval::<()>("task.spawn(function() received = channel:recv() end)").unwrap();
    assert_eq!(step(&mut lua, Budget::UNLIMITED).unwrap(), Progress::Waiting(None));
    assert_eq!(sender.step(&mut lua, Budget::UNLIMITED).unwrap(), Step::Done(()));
    run(&mut lua).unwrap();
    assert_eq!(lua.get::<i64>("received").unwrap(), 1);
}

#[test]
fn the_background_ends_without_the_stepped_tasks_which_may_still_await_its_errors() {
    let (mut lua, transcript) = vm(Lua::builder(), Runtime::new());
    lua.set_timeout(Some(Duration::from_secs(20)));
    let mut late = stepped(&mut lua, "return pcall(failing.await, failing)");
    lua.eval::<()>("failing = task.spawn(error)").unwrap();
    assert_eq!(step(&mut lua, Budget::UNLIMITED).unwrap(), Progress::Done);
    run(&mut lua).unwrap();
    assert_eq!(late.step(&mut lua, Budget::UNLIMITED).unwrap(), Step::Done(false));
    assert_eq!(transcript.take(), "");
}

#[test]
fn a_wait_that_another_thread_can_end_is_no_deadlock() {
    let mut lua = watched_vm(Runtime::new());
    let (started, has_started) = mpsc::channel();
    lua.define("started", move |_: &mut Cx| Ok(started.send(()).is_ok())).unwrap();
    let shared = lua.share(FairLock::default());
    let source = "channel = task.channel() started() return channel:recv()";
    thread::scope(|threads| {
        let receiver = threads.spawn(|| call::<i64>(&mut shared.lock(), source));
        has_started.recv().unwrap();
        call::<()>(&mut shared.lock(), "channel:send(7)").unwrap();
        assert_eq!(receiver.join().unwrap().unwrap(), 7);
    });
}
