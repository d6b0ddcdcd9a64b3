//! Function handles: binding, their source, dumping, and closures that change.

use ciranda::{Cx, Function, Result, Table, Variadic};

use crate::support::{drive, failure, lua, run};

#[test]
fn a_bound_function_puts_its_values_first_and_can_yield_and_await() -> Result<()> {
    let mut lua = lua();
    let echo: Function = lua.eval("function(...) coroutine.yield(pause(0)) return ... end")?;
    let bound = echo.bind(&mut lua, (1, None::<i64>))?.bind(&mut lua, Variadic(vec![3; 300]))?;
    lua.set("bound", bound)?;
    let script = "local co = coroutine.wrap(bound); co(4, 5); return co()";
    let Variadic::<Option<i64>>(values) = drive(&mut lua, script)?;
    assert_eq!(values, [vec![Some(1), None], vec![Some(3); 300], vec![Some(4), Some(5)]].concat());
    Ok(())
}

#[test]
fn a_cycle_through_a_bound_value_is_collected() -> Result<()> {
    let mut lua = lua();
    let owner: Table =
        lua.eval("local t = {}; weak = setmetatable({ t }, { __mode = 'v' }); return t")?;
    let size = lua.function("size", |cx: &mut Cx, owner: Table| owner.len(cx))?;
    let size = size.bind(&mut lua, &owner)?;
    owner.push(&mut lua, &size)?;
    drop(owner);
    lua.collect_garbage()?;
    assert_eq!(size.call::<usize>(&mut lua, ())?, 1);
    drop(size);
    lua.collect_garbage()?;
    run(&mut lua, "assert(weak[1] == nil)");
    Ok(())
}

#[test]
fn a_function_knows_where_it_is_written() -> Result<()> {
    let mut lua = lua();
    for (name, chunk) in [("a.lua", "a.lua"), ("@b.lua", "b.lua"), ("=console", "console")] {
        let function: Function = lua.load(name, "\nreturn function()\nend")?.call(&mut lua, ())?;
        let source = function.source(&lua)?.unwrap();
        assert_eq!((&*source.chunk, source.first_line, source.last_line), (chunk, 2, 3));
    }
    let own_name = lua.load("=console", "return debug.getinfo(1).source")?;
    assert_eq!(own_name.call::<String>(&mut lua, ())?, "=console");
    assert_eq!(lua.get::<Function>("print")?.source(&lua)?, None);
    Ok(())
}

#[test]
fn a_dumped_function_loads_again() -> Result<()> {
    let mut lua = lua();
    let chunk = lua.load("double.lua", "return 2 * ...")?.dump(&lua, true)?;
    assert_eq!(lua.load_binary("double", &chunk)?.call::<i64>(&mut lua, 21)?, 42);
    assert!(lua.get::<Function>("print")?.dump(&lua, false).is_err());
    Ok(())
}

#[test]
fn a_host_function_can_see_who_called_it() -> Result<()> {
    let mut lua = lua();
    lua.define("here", |cx: &mut Cx| Ok(cx.traceback().frames()[0].line))?;
    assert_eq!(lua.eval::<u32>("\n\n(here())")?, 3);
    Ok(())
}

#[test]
fn a_closure_that_changes_refuses_to_be_entered_twice() -> Result<()> {
    let (mut lua, mut calls) = (lua(), 0);
    let count = lua.function_mut("count", move |cx: &mut Cx, during: Option<Function>| {
        calls += 1;
        during.map_or(Ok(()), |during| during.call(cx, ())).map(|()| calls)
    })?;
    lua.set("count", count)?;
    assert_eq!(
        failure::<()>(&mut lua, "count(count)").message(),
        "function 'count' is already running"
    );
    assert_eq!(lua.eval::<i64>("count()")?, 2);
    Ok(())
}
