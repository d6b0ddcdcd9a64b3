//! What a host lends for a scope, and its data in a state.

use std::rc::Rc;
use std::thread;

use ciranda::{Cx, ErrorKind, FairLock, LocalLua, Lua, Result};

use crate::support::{failure, lua, panic_message, run};

struct Gauge(i64);

fn with_gauges() -> Result<Lua> {
    let mut lua = lua();
    lua.class::<Gauge>("Gauge").field_mut("level", |g| g.0, |g, level| g.0 = level).finish()?;
    Ok(lua)
}

#[track_caller]
fn assert_fails(cx: &mut Cx, source: &str, problem: &str) {
    let error = failure::<()>(cx, source);
    assert!(error.message().contains(problem), "{error}");
}

#[test]
fn loans_work_inside_their_scope_and_fail_after_it() -> Result<()> {
    let mut lua = with_gauges()?;
    let (mut tank, dial, mut calls) = (Gauge(1), Gauge(2), 0);
    lua.scope(|cx, scope| {
        let (tank, dial) = (scope.userdata_mut(cx, &mut tank)?, scope.userdata(cx, &dial)?);
        assert!(tank.take::<Gauge>(cx).is_err_and(|error| error.message() == "Gauge is only lent"));
        let count = scope.function(cx, "count", |_: &mut Cx, n: i64| Ok(calls += n))?;
        cx.load("keep", "tank, dial, count = ...")?.call::<()>(cx, (tank, dial, count))?;
        assert_fails(cx, "dial.level = 0", "Gauge is lent only for reading");
        cx.eval::<()>("collectgarbage(); tank.level = tank.level + dial.level; count(5)")
    })?;
    assert_eq!((tank.0, calls), (3, 5));
    for source in ["tank.level", "dial.level", "count(1)"] {
        assert_fails(&mut lua, source, "was lent for a scope that has ended");
    }
    Ok(())
}

#[test]
fn a_panic_ends_the_loans_and_drops_the_closures() -> Result<()> {
    let (mut lua, captured) = (with_gauges()?, Rc::new(()));
    let message = panic_message(|| {
        let (gauge, captured) = (Gauge(1), captured.clone());
        lua.scope::<()>(|cx, scope| {
            let gauge = scope.userdata(cx, &gauge)?;
            let owners =
                scope.function(cx, "f", move |_: &mut Cx| Ok(Rc::strong_count(&captured)))?;
            cx.set("kept", [ciranda::Value::from(gauge), owners.into()])?;
            panic!("in the scope")
        })
    });
    assert_eq!((&*message, Rc::strong_count(&captured)), ("in the scope", 1));
    assert_fails(&mut lua, "kept[1].level", "a scope that has ended");
    Ok(())
}

#[test]
fn loans_are_refused_to_other_threads_and_other_states() -> Result<()> {
    let (shared, gauge) = (with_gauges()?.share(FairLock::default()), Gauge(1));
    shared.lock().scope(|cx, scope| {
        assert_eq!(
            scope.userdata(&mut with_gauges()?, &gauge).unwrap_err().kind(),
            ErrorKind::Misuse
        );
        let lent = (scope.userdata(cx, &gauge)?, scope.function(cx, "f", |_: &mut Cx| Ok(()))?);
        cx.load("keep", "gauge, f = ...")?.call::<()>(cx, lent)?;
        let elsewhere = || {
            for source in ["gauge.level", "f()"] {
                assert_fails(&mut shared.lock(), source, "is lent by another thread");
            }
        };
        cx.unlocked(|| thread::scope(|threads| threads.spawn(elsewhere).join().unwrap()));
        cx.eval("f() assert(gauge.level == 1)")
    })
}

#[test]
fn a_state_keeps_one_value_of_each_type() -> Result<()> {
    let mut lua = LocalLua::new()?;
    lua.define("bump", |cx: &mut Cx| {
        Ok(*cx.data_mut::<i64>()? += i64::from(**cx.data::<Rc<u8>>()?))
    })?;
    assert_fails(&mut lua, "bump()", "the host has set no data of type alloc::rc::Rc<u8>");
    assert_eq!((lua.set_data(1_i64), lua.set_data(10_i64)), (None, Some(1)));
    let step = Rc::new(2_u8);
    lua.set_data(step.clone());
    run(&mut lua, "bump() bump()");
    assert_eq!((lua.remove_data::<i64>(), lua.remove_data::<i64>()), (Some(14), None));
    drop(lua);
    assert_eq!(Rc::strong_count(&step), 1);
    Ok(())
}
