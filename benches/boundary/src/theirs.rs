//! The cases on mlua.

use std::hint::black_box;

use mlua::{Function, Lua, UserData, UserDataMethods};

use crate::{ADD, CALL_HOST, CALL_METHOD, Contender, Counter, GENERATOR};

pub const CONTENDER: Contender = Contender {
    name: "mlua",
    cases: [call_lua, call_host, call_method, resume, table, new_state],
    state_bytes: || Lua::new().used_memory(),
};

impl UserData for Counter {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method_mut("add", |_, counter, n: i64| {
            counter.0 += n;
            Ok(counter.0)
        });
    }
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

fn call_method(count: i64) -> i64 {
    let lua = Lua::new();
    lua.globals().set("counter", Counter(0)).unwrap();
    lua.load(CALL_METHOD).call(count).unwrap()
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
