//! Errors on their way between Lua and Rust.

use std::fmt;
use std::sync::Arc;

use ciranda::{Budget, Cx, Error, ErrorKind, Function, Lua, Result, Step, Table, Value};

use crate::support::{chunk, drive, failure, lua, run};

#[derive(Debug, PartialEq)]
struct OutOfStock(u32);

impl fmt::Display for OutOfStock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "only {} left", self.0)
    }
}

impl std::error::Error for OutOfStock {}

fn with_relays() -> Lua {
    let mut lua = lua();
    lua.define("relay", |cx: &mut Cx, f: Function| f.call::<()>(cx, ())).unwrap();
    lua.define_async(
        "relay_async",
        |mut cx, f: Function| async move { cx.call::<()>(&f, ()).await },
    )
    .unwrap();
    lua.define("buy", |_: &mut Cx| -> Result<()> { Err(Error::external(OutOfStock(2))) }).unwrap();
    lua
}

#[test]
fn a_thrown_table_survives_passing_through_rust() {
    let mut lua = with_relays();
    run(&mut lua, "thrown = { code = 42 }; function fail() error(thrown) end");
    for relay in ["relay", "relay_async"] {
        assert!(
            drive::<bool>(&mut lua, &format!("return select(2, pcall({relay}, fail)) == thrown"))
                .unwrap()
        );
        let error = drive::<()>(&mut lua, &format!("{relay}(fail)")).unwrap_err();
        let Some(Value::Table(table)) = error.value() else { panic!("{error:?}") };
        assert_eq!(table.get::<i64>(&mut lua, "code").unwrap(), 42);
        assert_eq!(error.message(), "(error object is a table value)");
    }
}

#[test]
fn a_host_function_can_throw_any_value() {
    let mut lua = lua();
    lua.define("throw", |_: &mut Cx, value: Table| -> Result<()> { Err(Error::from_value(value)) })
        .unwrap();
    run(&mut lua, "local t = {}; assert(select(2, pcall(throw, t)) == t)");
}

#[test]
fn a_rust_error_is_a_string_in_lua_and_itself_in_rust() {
    let mut lua = with_relays();
    assert_eq!(lua.eval::<(bool, String)>("pcall(buy)").unwrap(), (false, "only 2 left".into()));
    for script in [
        "buy()",
        "relay(buy)",
        "coroutine.wrap(function() buy() end)()",
        "local _, e = pcall(buy); error(e)",
    ] {
        let error = failure::<()>(&mut lua, script);
        assert_eq!(
            (error.kind(), error.downcast_ref()),
            (ErrorKind::Host, Some(&OutOfStock(2))),
            "{script}"
        );
    }
    assert_eq!(
        failure::<()>(&mut lua, "pcall(buy); error('other')").downcast_ref::<OutOfStock>(),
        None
    );
}

#[test]
fn an_error_that_has_come_back_lends_nothing_to_a_later_one_with_its_text() {
    let mut lua = with_relays();
    assert_eq!(failure::<()>(&mut lua, "relay(buy)").kind(), ErrorKind::Host);
    let error = failure::<()>(&mut lua, "\nerror('only 2 left')");
    assert_eq!((error.kind(), error.downcast_ref::<OutOfStock>()), (ErrorKind::Runtime, None));
    assert_eq!(error.traceback().unwrap().frames().last().unwrap().line, Some(2));
}

#[test]
fn errors_work_with_anyhow() {
    fn host() -> anyhow::Result<()> {
        let mut lua = Lua::new()?;
        lua.define("fail", |_: &mut Cx| {
            Err::<(), _>(Error::external(anyhow::Error::new(OutOfStock(1)).context("ordering")))
        })?;
        Ok(lua.eval("fail()")?)
    }
    let error = host().unwrap_err();
    assert_eq!(error.to_string(), "eval:1: ordering");
    assert_eq!(error.root_cause().downcast_ref(), Some(&OutOfStock(1)));
}

#[test]
fn the_causes_inside_an_anyhow_error_can_be_found() {
    let error = anyhow::Error::new(OutOfStock(1));
    assert_eq!(Error::external(error.context("ordering")).downcast_ref(), Some(&OutOfStock(1)));
    assert_eq!(
        Error::external(anyhow::Error::new(OutOfStock(1))).downcast_ref::<OutOfStock>(),
        None
    );
}

#[test]
fn the_traceback_shows_where_the_error_arose() {
    let mut lua = with_relays();
    let script = "local function inner()\n  error('deep')\nend\nrelay(function()\n  inner()\nend)";
    let error = chunk(&mut lua, script).call::<()>(&mut lua, ()).unwrap_err();
    let frames = error.traceback().unwrap().frames();
    let lines: Vec<_> = frames
        .iter()
        .filter(|frame| frame.source == "test.lua")
        .filter_map(|frame| frame.line)
        .collect();
    assert_eq!(lines, [2, 5, 4]);
    assert!(
        format!("{error:#}")
            .starts_with("test.lua:2: deep\nstack traceback:\n\t[C]: in function 'error'")
    );
}

#[test]
fn an_error_object_describes_itself() {
    let mut lua = lua();
    let throw = |tostring| format!("error(setmetatable({{}}, {{ __tostring = {tostring} }}))");
    assert_eq!(
        failure::<()>(&mut lua, &throw("function() return 'custom' end")).message(),
        "custom"
    );
    assert_eq!(
        failure::<()>(&mut lua, &throw("error")).message(),
        "(error object is a table value)"
    );
    lua.set_fuel_limit(Some(10_000));
    assert_eq!(
        failure::<()>(&mut lua, &throw("function() while true do end end")).kind(),
        ErrorKind::Runtime
    );
}

#[test]
fn the_limit_of_an_inner_state_does_not_kill_the_outer() {
    let mut lua = lua();
    lua.define("nested", |_: &mut Cx| {
        Lua::builder().fuel_limit(100).build()?.eval::<()>("while true do end")
    })
    .unwrap();
    assert_eq!(
        lua.eval::<(bool, String)>("pcall(nested)").unwrap(),
        (false, "fuel limit exceeded".into())
    );
}

#[derive(Debug, PartialEq)]
struct Refused {
    request: u32,
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("refused")
    }
}

impl std::error::Error for Refused {}

/// A state in which `fail(n)` raises errors that all read the same.
fn with_refusals() -> Lua {
    let mut lua = lua();
    let fail = |_: &mut Cx, request: u32| Err::<(), _>(Error::external(Refused { request }));
    lua.define("fail", fail).unwrap();
    run(&mut lua, "function on_close(f) return setmetatable({}, { __close = f }) end");
    lua
}

fn request_of(error: &Error) -> Option<u32> {
    error.downcast_ref::<Refused>().map(|error| error.request)
}

#[test]
fn concurrent_tasks_keep_their_own_rust_errors() -> Result<()> {
    const TASKS: u32 = 30;
    for script in [
        "local _ <close> = on_close(function() wait() end); fail(...)",
        "local _ <close> = on_close(function() wait() end); coroutine.wrap(fail)(...)",
        "local _, e = pcall(fail, ...); wait(); error(e)",
    ] {
        let mut lua = with_refusals();
        // Each task waits until all have failed.
        let gate = Arc::new(tokio::sync::Semaphore::new(0));
        let permits = gate.clone();
        lua.define_async("wait", move |_, ()| {
            let permits = permits.clone();
            async move { Ok(permits.acquire().await.is_ok()) }
        })?;
        let function = chunk(&mut lua, script);
        let mut tasks = (0..TASKS).map(|n| lua.task(&function, n)).collect::<Result<Vec<_>>>()?;
        for task in &mut tasks {
            assert_eq!(task.step::<()>(&mut lua, Budget::UNLIMITED)?, Step::Pending);
        }
        gate.add_permits(TASKS as usize);
        for (request, task) in (0..).zip(&mut tasks) {
            let error = task.step::<()>(&mut lua, Budget::UNLIMITED).unwrap_err();
            assert_eq!(request_of(&error), Some(request), "{script}");
        }
    }
    Ok(())
}

#[test]
fn coroutines_keep_their_own_rust_errors() -> Result<()> {
    let mut lua = with_refusals();
    let body = chunk(&mut lua, "local _, e = pcall(fail, ...); coroutine.yield(); error(e, 0)");
    let coroutines = [lua.coroutine(&body)?, lua.coroutine(&body)?];
    for (request, coroutine) in (0..).zip(&coroutines) {
        coroutine.resume::<()>(&mut lua, request)?;
    }
    let errors = coroutines.map(|coroutine| coroutine.resume::<()>(&mut lua, ()).unwrap_err());
    assert_eq!(errors.each_ref().map(request_of), [Some(0), Some(1)]);

    let resting = lua.coroutine(&body)?;
    resting.resume::<()>(&mut lua, 0)?;
    let thrown = resting.throw::<()>(&mut lua, Error::external(Refused { request: 7 }));
    assert_eq!(request_of(&thrown.unwrap_err()), Some(7));
    Ok(())
}

#[test]
fn errors_that_are_caught_on_the_way_do_not_replace_a_rust_error() {
    let script = "local function try(n) fail(n) end
        local _ <close> = on_close(function() for n = 1, 20 do pcall(try, n) end end)
        try(0)";
    assert_eq!(request_of(&failure::<()>(&mut with_refusals(), script)), Some(0));
}

#[test]
fn of_two_caught_errors_with_one_message_neither_is_taken_for_the_other() {
    let mut lua = with_refusals();
    let catch = |a, b| format!("local _, a = pcall(fail, {a}) local _, b = pcall(fail, {b}) ");
    for raise in ["error(a, 0)", "error(a)", "error(b)"] {
        let error = failure::<()>(&mut lua, &(catch(1, 2) + raise));
        assert_eq!((error.kind(), request_of(&error)), (ErrorKind::Host, None), "{raise}");
        assert!(std::error::Error::source(&error).unwrap().to_string().contains("`into_object`"));
        assert_eq!(request_of(&failure::<()>(&mut lua, &(catch(3, 3) + raise))), Some(3));
    }
    assert_eq!(request_of(&failure::<()>(&mut lua, &(catch(1, 2) + "fail(4)"))), Some(4));
}

#[test]
fn a_message_of_a_scripts_own_is_not_taken_for_a_rust_error() {
    let mut lua = with_refusals();
    let ends_the_same = failure::<()>(&mut lua, "pcall(fail, 1); error('connection: refused')");
    assert_eq!((ends_the_same.kind(), request_of(&ends_the_same)), (ErrorKind::Runtime, None));
    run(&mut lua, "pcall(fail, 2)");
    assert_eq!(request_of(&failure::<()>(&mut lua, "error('refused')")), None);
}

#[test]
fn context_goes_in_front_and_loses_nothing() -> Result<()> {
    use ciranda::ErrorContext;
    let mut lua = with_relays();
    lua.define("ordering", |cx: &mut Cx, f: Function| f.call::<()>(cx, ()).context("ordering"))?;
    let error = failure::<()>(&mut lua, "ordering(buy)");
    assert_eq!(error.message(), "eval:1: ordering: only 2 left");
    assert_eq!((error.kind(), error.downcast_ref()), (ErrorKind::Host, Some(&OutOfStock(2))));
    run(&mut lua, "local t = {}; assert(select(2, pcall(ordering, function() error(t) end)) == t)");
    lua.set_fuel_limit(Some(1000));
    let error = failure::<()>(&mut lua, "pcall(ordering, function() while true do end end)");
    assert_eq!(error.kind(), ErrorKind::Fuel);
    Ok(())
}

#[test]
fn an_error_object_can_be_inspected_and_is_never_taken_for_another() -> Result<()> {
    let mut lua = with_relays();
    lua.define("fail", |_: &mut Cx, request: u32| {
        Err::<(), _>(
            Error::external(Refused { request }).context("no").with_field("request", request),
        )
    })?;
    run(
        &mut lua,
        "first, second = select(2, pcall(fail, 1)), select(2, pcall(fail, 2))
        assert(first.request == 1 and first.kind == 'host' and first.causes[1] == 'refused' and first.x == nil)
        assert(first.message == 'no: refused' and tostring(first) == first.message and '! ' .. first == '! no: refused')
        assert(select(2, pcall(relay, function() error(first) end)) == first)",
    );
    let error = failure::<()>(&mut lua, "error(first)");
    assert_eq!((error.message(), request_of(&error)), ("no: refused", Some(1)));
    assert!(error.traceback().is_some());
    assert_eq!(request_of(&lua.get::<Error>("second")?), Some(2));
    Ok(())
}
