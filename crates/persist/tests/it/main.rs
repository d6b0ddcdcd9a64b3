//! Saves as hosts and scripts see them. `crates/safety` also saves every Lua test at random points.

mod debugger;
mod environments;
mod forgeries;
mod golden;
mod host;
mod limits;
mod sandbox;
mod scripts;

use ciranda::{Builder, Cx, FromLuaMulti, Function, Lua, LuaString, Result, Table};
use ciranda_runtime::Runtime;

/// A state with virtual time and no output.
fn state(builder: Builder) -> Lua {
    let mut lua = builder.output(|_| {}).build().unwrap();
    Runtime::new().virtual_time(true).on_lost_error(|_| {}).install(&mut lua).unwrap();
    lua
}

fn full_state() -> Lua {
    state(Lua::builder())
}

/// Runs `source` as a task, with the locals `persist` and `task`.
fn run<R: FromLuaMulti + Send + 'static>(cx: &mut Cx, source: &str) -> Result<R> {
    let modules = "local persist, task = require 'ciranda.persist', require 'ciranda.task'";
    let main = cx.load("main.lua", format!("{modules} {source}"))?;
    ciranda_runtime::call(cx, &main, ())
}

/// The message with which `source` fails, without its position.
fn failure(cx: &mut Cx, source: &str) -> String {
    let error = run::<()>(cx, source).expect_err(source);
    error.message().split_once(": ").unwrap().1.to_owned()
}

/// The names of the cases in `cases.lua`.
fn case_names() -> Vec<String> {
    let mut lua = full_state();
    let cases: Table =
        lua.load("cases.lua", include_str!("cases.lua")).unwrap().call(&mut lua, ()).unwrap();
    let mut names: Vec<_> =
        cases.pairs::<String, Function>(&mut lua).map(|it| it.unwrap().0).collect();
    names.sort();
    names
}

/// Saves a case, and checks that it still finishes where it was saved.
fn save_case(name: &str) -> Result<Vec<u8>> {
    let mut lua = full_state();
    let cases = lua.load("cases.lua", include_str!("cases.lua"))?;
    let source = "local cases, name = ...
        local finish = cases()[name]()
        local bytes = require('ciranda.persist').save(finish)
        finish()
        return bytes";
    let main = lua.load("main.lua", source)?;
    let bytes: LuaString = ciranda_runtime::call(&mut lua, &main, (cases, name.to_owned()))?;
    Ok(bytes.as_bytes(&lua)?.to_vec())
}

/// Restores the save of a case, and runs its check.
fn finish_case(lua: &mut Lua, bytes: &[u8]) -> Result<()> {
    let main = lua.load("main.lua", "require('ciranda.persist').restore(...)()")?;
    ciranda_runtime::call(lua, &main, ciranda::Bytes(bytes.to_vec()))
}
