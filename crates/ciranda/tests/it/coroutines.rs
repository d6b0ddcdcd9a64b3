//! Coroutines driven from Rust.

use ciranda::{
    Budget, Coroutine, CoroutineStatus, Cx, Error, Lua, Place, Result, Resumed, Step, Variadic,
    Yield,
};

use crate::support::{chunk, failure, log, lua, task};

fn coroutine(cx: &mut Cx, body: &str) -> Coroutine {
    let body = chunk(cx, body);
    cx.coroutine(&body).unwrap()
}

#[test]
fn status_follows_a_coroutine_through_its_life() {
    let mut lua = lua();
    lua.define("is_running", |cx: &mut Cx, co: Coroutine| {
        Ok(co.status(cx)? == CoroutineStatus::Running)
    })
    .unwrap();
    let co = coroutine(&mut lua, "return not coroutine.yield(is_running((coroutine.running())))");
    assert_eq!(co.resume::<bool>(&mut lua, ()).unwrap(), Resumed::Yielded(true));
    assert_eq!(co.status(&lua).unwrap(), CoroutineStatus::Suspended);
    assert_eq!(co.resume::<bool>(&mut lua, true).unwrap(), Resumed::Returned(false));
    assert_eq!(co.status(&lua).unwrap(), CoroutineStatus::Dead);
    assert_eq!(
        co.resume::<()>(&mut lua, ()).unwrap_err().message(),
        "cannot resume dead coroutine"
    );
}

#[test]
fn an_error_can_be_thrown_in_where_it_yielded() {
    let mut lua = lua();
    let co =
        coroutine(&mut lua, "local _, e = pcall(coroutine.yield)\ncoroutine.yield('caught ' .. e)");
    co.resume::<()>(&mut lua, ()).unwrap();
    assert_eq!(
        co.throw::<String>(&mut lua, Error::runtime("one")).unwrap(),
        Resumed::Yielded("caught one".into())
    );
    let error = co.throw::<()>(&mut lua, std::io::Error::other("two").into()).unwrap_err();
    assert!(error.downcast_ref::<std::io::Error>().is_some());
    assert_eq!(error.traceback().unwrap().frames().last().unwrap().line, Some(2));
    assert_eq!(
        co.throw::<()>(&mut lua, Error::runtime("three")).unwrap_err().message(),
        "cannot resume dead coroutine"
    );

    let fresh = coroutine(&mut lua, "note 'started'");
    assert_eq!(
        fresh.throw::<()>(&mut lua, Error::runtime("early")).unwrap_err().message(),
        "early"
    );
    assert!(log(&mut lua).is_empty());
}

#[test]
fn closing_runs_pending_handlers_and_reports_a_failure() {
    let mut lua = lua();
    let co = coroutine(&mut lua, "local a <close> = closer 'a'\ncoroutine.yield()");
    co.resume::<()>(&mut lua, ()).unwrap();
    assert!(co.traceback(&mut lua).unwrap().to_string().contains("test.lua:2:"));
    co.close(&mut lua).unwrap();
    assert_eq!(log(&mut lua), ["a: nil"]);

    let failed = coroutine(&mut lua, "error('oops', 0)");
    failed.resume::<()>(&mut lua, ()).unwrap_err();
    assert_eq!(failed.close(&mut lua).unwrap_err().message(), "oops");
}

#[test]
fn iteration_ends_after_an_error() {
    let mut lua = lua();
    let co = coroutine(&mut lua, "coroutine.yield(1) error 'x'");
    assert_eq!(co.iter::<i64>(&mut lua).map(Result::ok).collect::<Vec<_>>(), [Some(1), None]);
}

#[test]
fn a_host_function_yields_to_the_host() {
    let mut lua = lua();
    lua.define("ask", |_: &mut Cx, n: i64| Ok(Yield((n, n + 1)))).unwrap();
    let co = coroutine(&mut lua, "local a, b = ask(1); return a * b, 0");
    assert_eq!(co.resume::<(i64, i64)>(&mut lua, ()).unwrap(), Resumed::Yielded((1, 2)));
    assert_eq!(co.resume::<(i64, i64)>(&mut lua, (6, 7)).unwrap(), Resumed::Returned((42, 0)));
    assert!(
        failure::<()>(&mut lua, "ask(1)")
            .message()
            .contains("attempt to yield from outside a coroutine")
    );
}

#[test]
fn yield_anywhere_lifts_the_refusals_of_lua() {
    let script = "coroutine.wrap(string.gsub)('a', '.', function(x) coroutine.yield(x) end)";
    assert!(
        failure::<()>(&mut lua(), script)
            .message()
            .contains("attempt to yield across a C-call boundary")
    );
    assert_eq!(
        Lua::builder().yield_anywhere(true).build().unwrap().eval::<String>(script).unwrap(),
        "a"
    );
}

#[test]
fn the_observer_hears_of_each_switch_by_identity() {
    let mut lua = lua();
    let (sender, switches) = std::sync::mpsc::channel();
    let co = coroutine(&mut lua, "for i = 1, 9 do coroutine.yield() end");
    let id = co.id(&mut lua).unwrap();
    lua.set_switch_observer(move |switch| {
        sender.send((switch.from() == id, switch.to() == id)).unwrap()
    });
    co.iter::<()>(&mut lua).take(2).for_each(Result::unwrap);
    lua.remove_switch_observer();
    co.resume::<()>(&mut lua, ()).unwrap();
    assert_eq!(switches.iter().collect::<Vec<_>>(), [(false, true), (true, false)].repeat(2));
}

#[test]
fn the_observer_can_follow_a_task_from_the_host_and_back() {
    let mut lua = lua();
    let script = "local ping = coroutine.wrap(function()
            coroutine.yield()
        end)
        ping()
        pause()
        ping()";
    let mut task = task(&mut lua, script);
    let (sender, switches) = std::sync::mpsc::channel();
    lua.set_switch_observer(move |switch| {
        let innermost = |place: Option<Place>| place.map(|place| (place.defined_at, place.line));
        let places = (innermost(switch.from_calls().next()), innermost(switch.to_calls().next()));
        sender.send((switch.from(), switch.to(), switch.fuel_used(), places)).unwrap();
    });
    assert_eq!(task.step::<()>(&mut lua, Budget::UNLIMITED).unwrap(), Step::Done(()));

    let switches: Vec<_> = switches.try_iter().collect();
    let host = lua.current_coroutine().id(&mut lua).unwrap();
    assert_eq!((switches[0].0, switches[switches.len() - 1].1), (host, host));
    assert!(switches.is_sorted_by(|earlier, later| earlier.1 == later.0 && earlier.2 <= later.2));
    let (main, ping) = (|line| Some((0, line)), |line| Some((1, line)));
    assert_eq!(
        switches.iter().map(|switch| switch.3).collect::<Vec<_>>(),
        [
            (None, main(None)),
            (main(Some(4)), ping(None)),
            (ping(Some(2)), main(Some(4))),
            (main(Some(5)), None),
            (None, main(Some(5))),
            (main(Some(6)), ping(Some(2))),
            (None, main(Some(6))),
            (None, None),
        ]
    );
}

#[test]
fn any_number_of_values_passes_each_way_while_the_collector_runs() {
    let mut lua = lua();
    lua.eval::<()>("collectgarbage('incremental', 100, 100, 8)").unwrap();
    let echo = coroutine(
        &mut lua,
        "local values = { ... }
        while true do
            values = { coroutine.yield(table.unpack(values)) }
            local first, second = coroutine.yield(table.unpack(values))
            values = { first, second }
        end",
    );
    echo.resume::<()>(&mut lua, ()).unwrap();
    for count in (0..300).chain(0..300) {
        let sent: Variadic<String> = (0..count).map(|n| format!("{count} {n}")).collect();
        let mut resume = || echo.resume::<Variadic<String>>(&mut lua, sent.clone()).unwrap();
        assert_eq!(resume().into_values(), sent);
        assert_eq!(resume().into_values()[..], sent[..count.min(2)]);
    }
}
