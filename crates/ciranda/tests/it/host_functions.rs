//! Host functions: arguments, loans, panics, and their LuaLS definitions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use ciranda::{Budget, Cx, Error, Function, Instance, LocalLua, Lua, Table, UserData, Variadic};

use crate::support::{drive, failure, lua, panic_message, run, task};

#[test]
fn a_wrong_argument_reads_as_in_lua() {
    let mut lua = lua();
    let repeat = |_: &mut Cx, text: &str, times: u8, glue: Option<&str>| {
        Ok(vec![text; times.into()].join(glue.unwrap_or("")))
    };
    lua.define("f", repeat).unwrap();
    assert_eq!(
        lua.eval::<(String, String)>("f('a', 2), f(1.5, 2, '|')").unwrap(),
        ("aa".into(), "1.5|1.5".into())
    );
    for (call, message) in [
        ("f('a', {})", "bad argument #2 to 'f' (number expected, got table)"),
        ("f('a')", "bad argument #2 to 'f' (number expected, got no value)"),
        ("f('a', nil)", "bad argument #2 to 'f' (number expected, got nil)"),
        ("f('a', 0.5)", "bad argument #2 to 'f' (number has no integer representation)"),
        ("f('a', 256)", "bad argument #2 to 'f' (256 is out of range for u8)"),
        ("f('\\xff', 1)", "bad argument #1 to 'f' (string is not valid UTF-8)"),
        ("f('a', 1, true)", "bad argument #3 to 'f' (string expected, got boolean)"),
    ] {
        assert_eq!(failure::<()>(&mut lua, call).message(), format!("eval:1: {message}"));
    }
    let unnamed = lua.function("sum", |_: &mut Cx, _: bool, _: Variadic<i64>| Ok(())).unwrap();
    let error = unnamed.call::<()>(&mut lua, (true, 1, "x")).unwrap_err();
    assert_eq!(error.message(), "bad argument #3 to 'sum' (number expected, got string)");
}

#[test]
fn a_borrowed_argument_outlives_whatever_nested_code_does() {
    let mut lua = lua();
    lua.define("around", |cx: &mut Cx, text: &str, during: Function| {
        during.call::<()>(cx, ())?;
        Ok(text.to_owned())
    })
    .unwrap();
    let script = r#"
        local function deep(n) return n > 0 and deep(n - 1) and true end
        return around(("ab"):rep(100), function()
            for level = 2, 4 do
                for slot = 1, 4 do pcall(debug.setlocal, level, slot, false) end
            end
            deep(5000)
            collectgarbage()
            for i = 1, 100 do local _ = ("zz"):rep(100) end
        end)
    "#;
    assert_eq!(lua.eval::<String>(script).unwrap(), "ab".repeat(100));
}

/// How deep a script recurses through a host function that needs `FRAME` bytes of stack itself.
fn depth_through_the_host<const FRAME: usize>(stack_size: usize) -> usize {
    let recurse = || {
        let mut lua = lua();
        let again = |cx: &mut Cx, f: Function| {
            let frame = [0_u8; FRAME];
            let result = f.call::<()>(cx, ());
            std::hint::black_box(&frame);
            result
        };
        lua.define("again", again).unwrap();
        let script = "depth = 0 local function f() depth = depth + 1 again(f) end f()";
        assert_eq!(failure::<()>(&mut lua, script).message(), "C stack overflow");
        lua.get("depth").unwrap()
    };
    std::thread::Builder::new().stack_size(stack_size).spawn(recurse).unwrap().join().unwrap()
}

#[test]
fn recursion_through_the_host_is_limited_on_a_small_stack() {
    let least = if cfg!(debug_assertions) { 16 } else { 24 };
    assert!(depth_through_the_host::<0>(256 << 10) >= least);
}

#[test]
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn recursion_through_the_host_goes_as_deep_as_the_stack_allows() {
    assert_eq!(depth_through_the_host::<0>(2 << 20), 200);
    assert!(depth_through_the_host::<{ 16 << 10 }>(2 << 20) > 24);
    assert!(depth_through_the_host::<{ 16 << 10 }>(256 << 10) > 2);
}

#[test]
fn loans_nest_and_end_with_their_guard() {
    let mut lua = lua();
    lua.define("read", |cx: &mut Cx| Ok((*cx.lent::<i64>()?, cx.lent::<String>()?.clone())))
        .unwrap();
    lua.define("shadowed", |cx: &mut Cx, f: Function| {
        f.call::<(i64, String)>(&mut cx.lend(&mut 2_i64), ())
    })
    .unwrap();
    let (mut number, mut text) = (1_i64, String::from("a"));
    let mut outer = lua.lend(&mut number);
    let mut both = outer.lend(&mut text);
    assert_eq!(both.eval::<(i64, String)>("shadowed(read)").unwrap(), (2, "a".into()));
    assert_eq!(
        drive::<(i64, String)>(&mut both, "pause() return read()").unwrap(),
        (1, "a".into())
    );

    #[expect(clippy::forget_non_drop, reason = "a guard must not rely on being dropped")]
    std::mem::forget(both);
    assert_eq!(failure::<()>(&mut lua, "read()").message(), "eval:1: the host has not lent a i64");
}

#[test]
fn another_state_cannot_see_a_loan() {
    let mut lua = lua();
    lua.define("spy", |cx: &mut Cx| {
        let _mine = cx.lent::<i64>()?;
        let mut other = Lua::new()?;
        other.define("peek", |cx: &mut Cx| Ok(cx.lent::<i64>().is_ok()))?;
        other.eval::<bool>("peek()")
    })
    .unwrap();
    assert!(!lua.lend(&mut 1_i64).eval::<bool>("spy()").unwrap());
}

#[test]
fn a_panic_passes_pcall_and_reaches_the_host() {
    let mut lua = lua();
    lua.define("explode", |_: &mut Cx| -> ciranda::Result<()> { panic!("boom") }).unwrap();
    lua.define("swallow", |cx: &mut Cx, f: Function| Ok(f.call::<()>(cx, ()).is_ok())).unwrap();
    lua.define_async("later", |_, explode: bool| async move { Ok(assert!(!explode, "boom")) })
        .unwrap();
    for script in [
        "pcall(explode)",
        "coroutine.resume(coroutine.create(explode))",
        "swallow(explode)",
        "table.sort({ 1, 2 }, explode)",
        "setmetatable({}, { __gc = explode }) collectgarbage()",
    ] {
        let script = format!("{script}; survived = true");
        assert_eq!(panic_message(|| lua.eval::<()>(&script)), "boom");
        assert_eq!(
            panic_message(|| task(&mut lua, &script).step::<()>(&mut lua, Budget::UNLIMITED)),
            "boom"
        );
    }
    assert_eq!(
        panic_message(|| drive::<()>(&mut lua, "pcall(later, true); survived = true")),
        "boom"
    );
    assert!(!lua.get::<bool>("survived").unwrap());
}

#[test]
fn a_panic_in_a_service_reaches_the_host() {
    let mut lua = Lua::builder().output(|_| panic!("no paper")).build().unwrap();
    assert_eq!(panic_message(|| lua.eval::<()>("while true do pcall(print, 1) end")), "no paper");
    assert_eq!(lua.eval::<i64>("1 + 1").unwrap(), 2);
}

#[test]
fn a_local_state_takes_what_is_not_send() {
    let seen = Rc::new(RefCell::new(Vec::new()));
    let mut lua = LocalLua::new().unwrap();
    let record = seen.clone();
    lua.define_async("record", move |_, n: i64| {
        let record = record.clone();
        async move { Ok(record.borrow_mut().push(n)) }
    })
    .unwrap();
    lua.class::<Rc<RefCell<Vec<i64>>>>("List")
        .field("size", |list| list.borrow().len())
        .finish()
        .unwrap();
    lua.set("list", Instance(seen.clone())).unwrap();
    assert_eq!(drive::<usize>(&mut lua, "record(5) return list.size").unwrap(), 1);
    drop(lua);
    assert_eq!(Rc::into_inner(seen).unwrap().into_inner(), [5]);
}

#[test]
fn a_host_function_can_charge_fuel() {
    let mut lua = lua();
    lua.define("costly", |cx: &mut Cx| cx.use_fuel(40_000)).unwrap();
    lua.set_fuel_limit(Some(100_000));
    assert!(lua.eval::<()>("for i = 1, 10 do pcall(costly); done = i end").is_err());
    assert_eq!(lua.get::<i64>("done").unwrap(), 2);
}

#[test]
fn definitions_describe_what_the_host_has_defined() {
    struct Vec2(f64);
    let mut lua = Lua::new().unwrap();
    lua.class::<Vec2>("Vec2")
        .constructor("new", |_: &mut Cx, x: f64| Ok(Instance(Vec2(x))))
        .field("x", |v| v.0)
        .method("dot", |_: &mut Cx, a: &Vec2, b: Option<&Vec2>| Ok(b.map(|b| a.0 * b.0)))
        .async_method("send", |_, _: UserData, _: String| async { Ok(true) })
        .meta("__mul", |_: &mut Cx, v: &Vec2, k: f64| Ok(Instance(Vec2(v.0 * k))))
        .finish()
        .unwrap();
    lua.define("tally", |_: &mut Cx, _: Vec<Option<String>>, _: Variadic<i64>| {
        Ok((HashMap::<String, u8>::new(), 1.0))
    })
    .unwrap();
    lua.set("VERSION", 3).unwrap();
    lua.set("odd \"name\"", Instance(Vec2(0.0))).unwrap();
    let net: Table =
        lua.eval("local net = { limits = { retries = 3 } }; net.itself = net; return net").unwrap();
    let get = lua
        .async_function("get", |_, url: String| async { Err::<String, _>(Error::runtime(url)) })
        .unwrap();
    net.set(&mut lua, "get", get).unwrap();
    lua.module("game.net", net).unwrap();
    lua.document("Vec2", &[], "A point.\nIt has one coordinate.");
    lua.document("Vec2.x", &[], "Across.");
    lua.document("Vec2:dot", &["other"], "The dot product.");
    lua.document("game.net.get", &["url"], "Downloads.");

    let (globals, module) = (lua.definitions(), lua.module_definitions("game.net").unwrap());
    insta::assert_snapshot!(format!("{globals}\n{module}"));
    run(&mut Lua::new().unwrap(), &globals);
    run(&mut Lua::new().unwrap(), &module);
}

#[test]
fn a_function_of_scalars_behaves_the_same_in_a_hot_loop() -> ciranda::Result<()> {
    let mut lua = lua();
    lua.define("half", |_: &mut Cx, n: u8| match n {
        13 => panic!("unlucky"),
        7 => Err(ciranda::Error::runtime("odd")),
        9 => Ok(u64::MAX),
        _ => Ok(u64::from(n / 2)),
    })?;
    lua.define("line", |cx: &mut Cx, collects: bool| {
        if collects {
            cx.eval::<()>("local function deep(n) return n > 0 and deep(n - 1) and 1 end deep(500) collectgarbage()")?;
        }
        Ok(cx.traceback().frames()[0].line.unwrap())
    })?;
    lua.define("nothing", |_: &mut Cx| Ok(()))?;
    run(
        &mut lua,
        "function last(...)
            local result
            for _, n in ipairs { 2, 4, ... } do
                local kept, none = { n }, nothing()
                result = half(n) + line(n == 4)
                assert(kept[1] == n and none == nil)
            end
            return result
        end",
    );
    assert_eq!(lua.eval::<(u8, u8, u8)>("last(10), last(10.0), last('10')")?, (10, 10, 10));
    for (argument, message) in [
        ("7", "eval:5: odd"),
        ("9", "eval:5: 18446744073709551615 is out of range for a Lua integer"),
        ("256", "eval:5: bad argument #1 to 'half' (256 is out of range for u8)"),
    ] {
        assert_eq!(failure::<()>(&mut lua, &format!("last({argument})")).message(), message);
    }
    assert_eq!(crate::support::panic_message(|| lua.eval::<()>("pcall(last, 13)")), "unlucky");
    Ok(())
}
