//! The cases on Ciranda. `CIRANDA_JIT=off` turns its compiler off.

use std::hint::black_box;
use std::sync::LazyLock;

use ciranda::{Cx, Function, Instance, Jit, Lua};
use ciranda_boundary_bench::{
    ADD, CALL_HOST, CALL_METHOD, CALL_NUMERIC, Contender, Counter, GENERATOR, READ_FIELD,
};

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
    state_bytes: || lua().memory_used(),
};

fn main() {
    CONTENDER.report();
}

fn lua() -> Lua {
    static JIT: LazyLock<Jit> =
        LazyLock::new(|| std::env::var("CIRANDA_JIT").map_or(Jit::On, |jit| jit.parse().unwrap()));
    Lua::builder().jit(*JIT).build().unwrap()
}

fn call_lua(count: i64) -> i64 {
    let mut lua = lua();
    let add: Function = lua.eval(ADD).unwrap();
    (0..count).fold(0, |sum, _| add.call(&mut lua, (sum, 1)).unwrap())
}

fn call_host(count: i64) -> i64 {
    let mut lua = lua();
    lua.define("add", |_: &mut Cx, a: i64, b: i64| Ok(a + b)).unwrap();
    lua.load("bench", CALL_HOST).unwrap().call(&mut lua, count).unwrap()
}

fn call_numeric(count: i64) -> i64 {
    let mut lua = lua();
    lua.define("lerp", |_: &mut Cx, a: f64, b: f64, t: f64| Ok(a + (b - a) * t)).unwrap();
    lua.load("bench", CALL_NUMERIC).unwrap().call(&mut lua, count).unwrap()
}

fn use_object<const HAS_FIELDS: bool>(script: &str, count: i64) -> i64 {
    let mut lua = lua();
    let add = |_: &mut Cx, counter: &mut Counter, n: i64| {
        counter.count += n;
        Ok(counter.count)
    };
    let class = lua.class::<Counter>("Counter").method("add", add);
    if HAS_FIELDS { class.field("step", |counter| counter.step) } else { class }.finish().unwrap();
    lua.set("counter", Instance(Counter::NEW)).unwrap();
    lua.load("bench", script).unwrap().call(&mut lua, count).unwrap()
}

fn resume(count: i64) -> i64 {
    let mut lua = lua();
    let body = lua.load("bench", GENERATOR).unwrap();
    let coroutine = lua.coroutine(&body).unwrap();
    (0..count).fold(0, |_, _| coroutine.resume(&mut lua, 1).unwrap().into_values())
}

fn table(count: i64) -> i64 {
    let mut lua = lua();
    let table = lua.table().unwrap();
    (0..count).fold(0, |n: i64, _| {
        table.set(&mut lua, black_box("count"), n + 1).unwrap();
        table.get(&mut lua, black_box("count")).unwrap()
    })
}

fn new_state(count: i64) -> i64 {
    (0..count).map(|_| i64::from(black_box(lua()).memory_used() > 0)).sum()
}
