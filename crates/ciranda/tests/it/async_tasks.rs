//! Async host functions and drivers.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Waker};
use std::time::Duration;

use ciranda::{AsyncCx, Budget, Cx, ErrorKind, Function, Lua, Result, Step};
use tokio::sync::oneshot;

use crate::support::{chunk, drive, failure, log, lua, run, task};

fn with_callback() -> (Lua, Arc<()>) {
    let (mut lua, futures) = (lua(), Arc::new(()));
    let counted = Arc::downgrade(&futures);
    lua.define_async("callback", move |mut cx, f: Function| {
        let alive = counted.upgrade();
        async move {
            let sum = cx.call::<i64>(&f, 1).await? + cx.call::<i64>(&f, 2).await?;
            drop(alive);
            Ok(sum)
        }
    })
    .unwrap();
    (lua, futures)
}

#[tokio::test]
async fn a_call_is_a_send_future() {
    let mut lua = lua();
    let double = chunk(&mut lua, "return 2 * pause(...)");
    assert_eq!(
        tokio::spawn(async move { lua.call_async::<i64>(&double, 21).await })
            .await
            .unwrap()
            .unwrap(),
        42
    );
}

#[tokio::test]
async fn a_busy_script_gives_the_executor_its_turn_back() {
    let mut lua = lua();
    let (send, receive) = oneshot::channel();
    let endless = chunk(&mut lua, "while true do end");
    let _hog = lua.spawn::<()>(&endless, ()).unwrap();
    // This executor has one thread, so the sender runs only if the driver gives way.
    tokio::spawn(async { send.send(7) });
    assert_eq!(lua.run(receive).await, Ok(7));
}

#[tokio::test]
async fn many_waiting_tasks_are_not_polled_in_vain() {
    const TASKS: usize = 4000;
    let (mut lua, polls) = (lua(), Arc::new(AtomicUsize::new(0)));
    let counted = polls.clone();
    lua.define_async("nap", move |_, ()| {
        let (polls, mut sleep) = (counted.clone(), Box::pin(tokio::time::sleep(Duration::ZERO)));
        poll_fn(move |task| {
            polls.fetch_add(1, Ordering::Relaxed);
            sleep.as_mut().poll(task).map(Ok)
        })
    })
    .unwrap();
    let nap = chunk(&mut lua, "nap()");
    let calls: Vec<_> = (0..TASKS).map(|_| lua.spawn::<()>(&nap, ()).unwrap()).collect();
    lua.run(async {
        for call in calls {
            call.await.unwrap();
        }
    })
    .await;
    assert!(polls.load(Ordering::Relaxed) <= 4 * TASKS, "{polls:?}");
}

#[test]
fn spawned_tasks_interleave_at_waits_and_if_asked_when_busy() {
    let mut lua = lua();
    let worker = chunk(&mut lua, "for i = 1, 2 do note(... .. i) pause() end");
    let calls = ["a", "b"].map(|name| lua.spawn::<()>(&worker, name).unwrap());
    calls.into_iter().for_each(|call| lua.block_on(call).unwrap());
    assert_eq!(log(&mut lua), ["a1", "b1", "a2", "b2"]);

    lua.set_interleaving(true);
    let waiter = chunk(&mut lua, "while not flag do end return flag");
    let waiter = lua.spawn::<String>(&waiter, ()).unwrap();
    drive::<()>(&mut lua, "flag = 'set'").unwrap();
    assert_eq!(lua.block_on(waiter).unwrap(), "set");
}

#[test]
fn a_callback_of_an_async_function_may_await_and_yield() {
    let (mut lua, _) = with_callback();
    let script = "local co = coroutine.wrap(callback)
        assert(co(function(n) return coroutine.yield(pause(n)) end) == 1)
        assert(co(40) == 2)
        return co(2)";
    assert_eq!(drive::<i64>(&mut lua, script).unwrap(), 42);
}

#[test]
fn a_coroutine_suspended_in_an_async_function_can_move_to_another_task() {
    let (mut lua, _) = with_callback();
    drive::<()>(&mut lua, "co = coroutine.wrap(callback) co(coroutine.yield)").unwrap();
    drive::<()>(&mut lua, "co(1)").unwrap();
    assert_eq!(drive::<i64>(&mut lua, "return co(2)").unwrap(), 3);
}

#[test]
fn cancelling_drops_the_futures_at_once() {
    let (mut lua, futures) = with_callback();
    run(&mut lua, "collectgarbage 'stop'");
    let counted = Arc::downgrade(&futures);
    lua.define_async("hang", move |_, ()| {
        let alive = counted.upgrade();
        async move { pending::<Result<()>>().await.map(|()| drop(alive)) }
    })
    .unwrap();
    let mut task = task(&mut lua, "callback(function() callback(hang) end)");
    assert_eq!(task.step::<()>(&mut lua, Budget::UNLIMITED).unwrap(), Step::Pending);
    assert_eq!(Arc::strong_count(&futures), 4);
    task.cancel(&mut lua).unwrap();
    assert_eq!(Arc::strong_count(&futures), 1);
}

#[test]
fn dropping_the_future_of_a_call_cancels_it_unless_detached() {
    let mut lua = lua();
    let script = chunk(&mut lua, "local a <close> = closer 'a' forever()");
    assert!(
        pin!(lua.call_async::<()>(&script, ()))
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
    );
    let detached = chunk(&mut lua, "note(pause 'detached')");
    lua.spawn::<()>(&detached, ()).unwrap().detach();
    drop(lua.remote().call::<()>(&detached, ()));
    assert_eq!(lua.step_tasks(Budget::UNLIMITED), Step::Done(()));
    assert_eq!(log(&mut lua), ["a: task was cancelled", "detached"]);
}

#[test]
fn calls_end_when_their_state_is_gone() {
    let mut lua = lua();
    let (script, remote) = (chunk(&mut lua, "forever()"), lua.remote());
    let early = lua.spawn::<()>(&script, ()).unwrap();
    drop(lua);
    for mut call in [early, remote.call(&script, ())] {
        assert_eq!(call.try_take().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    }
}

#[test]
fn awaiting_where_no_task_can_suspend_is_a_clear_error() {
    let mut lua = lua();
    assert_eq!(
        failure::<()>(&mut lua, "pause()").message(),
        "eval:1: attempt to await 'pause' outside a task"
    );
    lua.define("direct", |cx: &mut Cx, f: Function| f.call::<()>(cx, ())).unwrap();
    let error = drive::<()>(&mut lua, "direct(pause)").unwrap_err();
    assert_eq!(
        error.message(),
        "attempt to await 'pause' across a host function, a finaliser or a hook"
    );
}

#[test]
fn an_async_cx_is_useless_outside_its_call() {
    let mut lua = lua();
    let (send, receive) = std::sync::mpsc::channel::<AsyncCx>();
    lua.define_async("leak", move |cx, ()| std::future::ready(Ok(send.send(cx).is_ok()))).unwrap();
    drive::<()>(&mut lua, "leak()").unwrap();
    assert_eq!(
        receive.recv().unwrap().with(|cx| cx.table()).unwrap_err().kind(),
        ErrorKind::Misuse
    );
}

#[tokio::test]
async fn a_deadline_ends_tasks_that_wait() {
    let mut lua = lua();
    let script = chunk(&mut lua, "local a <close> = closer 'a' pcall(forever)");
    let mut waiting = lua.spawn::<()>(&script, ()).unwrap();
    assert_eq!(lua.step_tasks(Budget::UNLIMITED), Step::Pending);
    lua.set_timeout(Some(Duration::from_millis(20)));
    assert_eq!(lua.run(&mut waiting).await.unwrap_err().kind(), ErrorKind::Deadline);
    assert_eq!(log(&mut lua), ["a: deadline exceeded"]);
}

#[test]
fn an_interrupt_ends_every_task_of_the_driver_once() {
    for first in ["forever()", "while true do end"] {
        let mut lua = lua();
        let calls = [first, "forever()"].map(|script| {
            let script = chunk(&mut lua, script);
            lua.spawn::<()>(&script, ()).unwrap()
        });
        let interrupt = lua.interrupt_handle();
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(10));
            interrupt.trigger();
        });
        for call in calls {
            assert_eq!(lua.block_on(call).unwrap_err().kind(), ErrorKind::Interrupted);
        }
        assert_eq!(drive::<i64>(&mut lua, "for i = 1, 1e5 do end return pause(1)").unwrap(), 1);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_deadlines_of_many_states_take_one_thread() {
    let mut calls = tokio::task::JoinSet::new();
    let far = [Duration::MAX, Duration::from_secs(3600)];
    for timeout in far.into_iter().chain((0..20).map(|n| Duration::from_millis(100 - n))) {
        calls.spawn(async move {
            let mut lua = lua();
            let wait = chunk(&mut lua, "forever()");
            lua.set_timeout(Some(timeout));
            (lua.call_async::<()>(&wait, ()).await, lua)
        });
    }
    let mut states = Vec::new();
    while calls.len() > far.len() {
        let (outcome, lua) = calls.join_next().await.unwrap().unwrap();
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Deadline);
        states.push(lua);
    }
    let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("comm")));
    assert_eq!(names.filter(|name| name == "ciranda-alarm\n").count(), 1);
}

#[test]
fn concurrent_calls_that_never_wait_lose_no_update() {
    let mut lua = lua();
    run(&mut lua, "balance = 0; function fee() for _ = 1, 1000 do end return 1 end");
    let script = chunk(&mut lua, "for _ = 1, 500 do balance = balance + fee() end");
    let calls = [(); 2].map(|()| lua.spawn::<()>(&script, ()).unwrap());
    calls.into_iter().for_each(|call| lua.block_on(call).unwrap());
    assert_eq!(lua.get::<i64>("balance").unwrap(), 1000);
}

#[test]
fn the_cleanup_of_a_dropped_call_does_not_come_between_the_steps_of_a_busy_one() {
    let mut lua = lua();
    let waiting = chunk(&mut lua, "local _ <close> = closer 'dropped' forever()");
    let busy = chunk(&mut lua, "note 'begun' for _ = 1, 100000 do end note 'ended'");
    let [waiting, busy] = [waiting, busy].map(|script| lua.spawn::<()>(&script, ()).unwrap());
    assert_eq!(lua.step_tasks(Budget::fuel(1000)), Step::OutOfFuel);
    drop(waiting);
    lua.block_on(busy).unwrap();
    lua.wait_for_tasks().unwrap();
    assert_eq!(log(&mut lua), ["begun", "ended", "dropped: task was cancelled"]);
}

#[test]
fn a_driver_that_has_ended_leaves_no_waker_behind() {
    struct Counted;
    impl std::task::Wake for Counted {
        fn wake(self: Arc<Self>) {}
    }
    let (mut lua, counted) = (lua(), Arc::new(Counted));
    lua.set_timeout(Some(Duration::from_secs(3600)));
    let script = chunk(&mut lua, "forever()");
    let _call = lua.spawn::<()>(&script, ()).unwrap();
    lua.step_tasks(Budget::UNLIMITED);
    let waker = Waker::from(counted.clone());
    assert!(pin!(lua.run(pending::<()>())).poll(&mut Context::from_waker(&waker)).is_pending());
    drop(waker);
    assert_eq!(Arc::strong_count(&counted), 1);
}

#[test]
fn waiting_for_a_task_notices_a_deadlock_with_no_runtime() {
    let mut lua = lua();
    for name in ["a", "b"] {
        let mutex = lua.mutex().unwrap();
        lua.set(name, mutex).unwrap();
    }
    let [first, _second] =
        ["a:lock() pause() b:lock()", "b:lock() pause() a:lock()"].map(|script| {
            let script = chunk(&mut lua, script);
            lua.spawn::<()>(&script, ()).unwrap()
        });
    let waits = "\n\tmain task waits for a mutex at test.lua:1";
    assert_eq!(
        lua.wait_for(first).unwrap_err().message(),
        format!("deadlock: every task waits, and nothing can wake one{waits}{waits}")
    );
}

#[test]
fn an_error_through_an_async_call_keeps_the_inner_traceback() {
    for call in ["deep()", "coroutine.wrap(deep)()"] {
        let (mut lua, _) = with_callback();
        let inner =
            lua.load("inner.lua", format!("local function deep() error('boom') end\n{call}"));
        let outer = lua.load("outer.lua", "callback(...)").unwrap();
        let call = lua.spawn::<()>(&outer, inner.unwrap()).unwrap();
        let error = lua.block_on(call).unwrap_err();
        let frames = error.traceback().expect("a traceback").frames().iter();
        let places: Vec<_> = frames.filter_map(|it| Some((it.source.as_str(), it.line?))).collect();
        assert_eq!(places, [("inner.lua", 1), ("inner.lua", 2), ("outer.lua", 1)]);
    }
}
