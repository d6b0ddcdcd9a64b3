//! The cases on mlua.

use std::hint::black_box;

use ciranda_boundary_bench::{
    ADD, CALL_HOST, CALL_METHOD, CALL_NUMERIC, Contender, Counter, GENERATOR, READ_FIELD,
};
use mlua::{Function, Lua, UserDataFields, UserDataMethods};

const CONTENDER: Contender = Contender {
    cases: [
        call_lua,
        call_host,
        call_numeric,
        |count| use_object::<false>(CALL_METHOD, count),
        |count| use_object::<true>(CALL_METHOD, count),
        |count| use_object::<true>(READ_FIELD, count),
        resume,
        table,
        new_state,
    ],
    state_bytes: || Lua::new().used_memory(),
};

fn main() {
    CONTENDER.report();
}

fn call_lua(count: i64) -> i64 {
    let lua = Lua::new();
    let add: Function = lua.load(ADD).eval().unwrap();
    (0..count).fold(0, |sum, _| add.call((sum, 1)).unwrap())
}

fn call_host(count: i64) -> i64 {
    let lua = Lua::new();
    let add = lua.create_function(|_, (a, b): (i64, i64)| Ok(a + b)).unwrap();
    lua.globals().set("add", add).unwrap();
    lua.load(CALL_HOST).call(count).unwrap()
}

fn call_numeric(count: i64) -> i64 {
    let lua = Lua::new();
    let lerp = lua.create_function(|_, (a, b, t): (f64, f64, f64)| Ok(a + (b - a) * t)).unwrap();
    lua.globals().set("lerp", lerp).unwrap();
    lua.load(CALL_NUMERIC).call(count).unwrap()
}

fn use_object<const HAS_FIELDS: bool>(script: &str, count: i64) -> i64 {
    let lua = Lua::new();
    lua.register_userdata_type::<Counter>(|class| {
        class.add_method_mut("add", |_, counter, n: i64| {
            counter.count += n;
            Ok(counter.count)
        });
        if HAS_FIELDS {
            class.add_field_method_get("step", |_, counter| Ok(counter.step));
        }
    })
    .unwrap();
    lua.globals().set("counter", lua.create_any_userdata(Counter::NEW).unwrap()).unwrap();
    lua.load(script).call(count).unwrap()
}

fn resume(count: i64) -> i64 {
    let lua = Lua::new();
    let coroutine = lua.create_thread(lua.load(GENERATOR).into_function().unwrap()).unwrap();
    (0..count).fold(0, |_, _| coroutine.resume(1).unwrap())
}

fn table(count: i64) -> i64 {
    let lua = Lua::new();
    let table = lua.create_table().unwrap();
    (0..count).fold(0, |n: i64, _| {
        table.set(black_box("count"), n + 1).unwrap();
        table.get(black_box("count")).unwrap()
    })
}

fn new_state(count: i64) -> i64 {
    (0..count).map(|_| i64::from(black_box(Lua::new()).used_memory() > 0)).sum()
}
