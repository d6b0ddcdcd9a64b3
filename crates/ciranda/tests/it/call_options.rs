//! Limits and data for one call or task.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use ciranda::{
    Budget, CallOptions, Coroutine, Cx, ErrorKind, FairLock, Function, Lua, Result, Step,
};

use crate::support::{chunk, log, lua, run};

const SPIN: &str = "while true do pcall(function() while true do end end) end";

fn limits() -> [(CallOptions, ErrorKind); 2] {
    [
        (CallOptions::new().fuel(5000), ErrorKind::Fuel),
        (CallOptions::new().timeout(Duration::from_millis(20)), ErrorKind::Deadline),
    ]
}

struct Request(u32);

fn with_requests() -> Result<Lua> {
    let mut lua = lua();
    lua.define("request", |cx: &mut Cx| Ok(cx.call_data::<Request>().ok().map(|it| it.0)))?;
    Ok(lua)
}

#[test]
fn each_call_gets_its_limits_afresh_and_leaves_the_state_free() -> Result<()> {
    let mut lua = lua();
    for (options, kind) in limits() {
        for _ in 0..2 {
            let error = lua.with_options(&options, |cx| cx.eval::<()>(SPIN)).unwrap_err();
            assert_eq!(error.kind(), kind);
            run(&mut lua, "for _ = 1, 20000 do end");
        }
    }
    let options = CallOptions::new().fuel(5000);
    (0..3).try_for_each(|_| lua.with_options(&options, |cx| cx.eval("for _ = 1, 4000 do end")))
}

#[test]
fn the_limit_of_an_inner_call_spares_its_caller() -> Result<()> {
    for (options, kind) in limits() {
        let mut lua = lua();
        lua.define("limited", move |cx: &mut Cx, f: Function| {
            let result = cx.with_options(&options, |cx| f.call::<()>(cx, ()));
            result.inspect_err(|error| assert_eq!(error.kind(), kind))
        })?;
        run(&mut lua, &format!("assert(not pcall(limited, function() {SPIN} end)); note 'alive'"));
        assert_eq!(log(&mut lua), ["alive"]);
    }
    Ok(())
}

#[test]
fn an_inner_call_cannot_escape_an_outer_limit() -> Result<()> {
    let mut lua = lua();
    lua.define("limited", |cx: &mut Cx, fuel: u64, f: Function| {
        cx.with_options(&CallOptions::new().fuel(fuel), |cx| f.call::<()>(cx, ()))
    })?;
    for fuel in [100, 1_u64 << 60] {
        let script = format!("while true do pcall(limited, {fuel}, function() {SPIN} end) end");
        let outcome =
            lua.with_options(&CallOptions::new().fuel(50_000), |cx| cx.eval::<()>(&script));
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Fuel);
    }
    Ok(())
}

#[test]
fn a_limit_ends_its_own_task_whether_busy_or_waiting_and_no_other() -> Result<()> {
    let [fuel, deadline] = limits();
    for ((options, kind), body) in [(fuel, SPIN), (deadline.clone(), SPIN), (deadline, "forever()")]
    {
        let mut lua = lua();
        let bystander = chunk(&mut lua, "local _ <close> = closer 'bystander'; forever()");
        let mut bystander = lua.spawn::<()>(&bystander, ())?;
        let script = chunk(&mut lua, &format!("local _ <close> = closer 'limited'; {body}"));
        let limited = lua.with_options(&options, |cx| cx.spawn::<()>(&script, ()))?;
        assert_eq!(lua.block_on(limited).unwrap_err().kind(), kind);
        assert_eq!(lua.step_tasks(Budget::UNLIMITED), Step::Pending);
        assert!(bystander.try_take().is_none());
        assert!(log(&mut lua).iter().all(|line| line.starts_with("limited")));
    }
    Ok(())
}

#[test]
fn a_stepped_coroutine_keeps_its_limit_and_its_data_across_yields() -> Result<()> {
    let mut lua = with_requests()?;
    let body = "coroutine.create(function() while true do coroutine.yield(request()) end end)";
    let coroutine: Coroutine = lua.eval(body)?;
    let options = CallOptions::new().fuel(100).data(Request(7));
    let mut task = lua.with_options(&options, |cx| coroutine.task(cx, ()))?;
    let steps: Vec<_> = (0..100).map(|_| task.step::<u32>(&mut lua, Budget::UNLIMITED)).collect();
    let yields = steps.iter().take_while(|step| matches!(step, Ok(Step::Yielded(7)))).count();
    assert!(yields > 1);
    assert_eq!(steps[yields].as_ref().unwrap_err().kind(), ErrorKind::Fuel);
    Ok(())
}

#[tokio::test]
async fn concurrent_calls_each_see_their_own_data_and_drop_it() -> Result<()> {
    let (mut lua, witness) = (with_requests()?, Arc::new(()));
    let (handler, remote) = (chunk(&mut lua, "pause(); return request()"), lua.remote());
    let call = |id| {
        let options = CallOptions::new().data(Request(id)).data(witness.clone());
        remote.call_with::<Option<u32>>(&options.timeout(Duration::MAX), &handler, ())
    };
    let (first, second, plain) = (call(1), call(2), remote.call::<Option<u32>>(&handler, ()));
    // This call reads the inbox, and must lend the others nothing.
    let own = CallOptions::new().data(Request(3));
    assert_eq!(lua.with_options(&own, |cx| cx.eval::<u32>("request()"))?, 3);
    let (first, second, plain) = lua.run(async { tokio::join!(first, second, plain) }).await;
    assert_eq!((first?, second?, plain?), (Some(1), Some(2), None));
    assert_eq!(Arc::strong_count(&witness), 1);
    Ok(())
}

#[test]
fn another_thread_has_neither_the_limit_nor_the_data() -> Result<()> {
    let shared = with_requests()?.share(FairLock::default());
    shared.lock().with_options(&CallOptions::new().fuel(100).data(Request(1)), |cx| {
        let elsewhere = || shared.lock().eval::<()>("for _ = 1, 1000 do assert(not request()) end");
        cx.unlocked(|| thread::scope(|threads| threads.spawn(elsewhere).join().unwrap()))?;
        cx.eval("assert(request() == 1)")
    })
}

#[test]
fn a_deadline_ends_the_wait_for_a_mutex_that_another_thread_holds() -> Result<()> {
    let mut lua = lua();
    let mutex = lua.mutex()?;
    lua.set("m", mutex)?;
    let shared = lua.share(FairLock::default());
    let mut holder = shared.lock();
    run(&mut holder, "guard = m:lock()");
    let [_, (options, kind)] = limits();
    let wait = || shared.lock().with_options(&options, |cx| cx.eval::<()>("m:lock()"));
    let outcome = holder.unlocked(|| thread::scope(|threads| threads.spawn(wait).join().unwrap()));
    assert_eq!(outcome.unwrap_err().kind(), kind);
    Ok(())
}
