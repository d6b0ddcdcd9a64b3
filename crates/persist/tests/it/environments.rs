//! The whole state of one isolated environment.

use ciranda::{Budget, Cx, Function, Libs, Lua, Step, Table};
use ciranda_persist::{HEADER_BYTES, seal};

use crate::{run, state};

fn sandbox() -> Lua {
    state(Lua::builder().libs(Libs::Safe))
}

fn tenant(cx: &mut Cx, source: &str) -> Table {
    let environment = cx.isolated_environment().unwrap();
    cx.load_in(&environment, "mod.lua", source).unwrap().call::<()>(cx, ()).unwrap();
    environment
}

fn save_of(cx: &mut Cx, environment: &Table) -> Vec<u8> {
    let mut bytes = Vec::new();
    cx.persist().environment(environment).save_state([], &mut bytes).unwrap();
    bytes
}

/// The save of a state that has nothing but `graph` and `names`.
fn forged_state(graph: &[u8], names: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    sandbox().persist().save_state([], &mut bytes).unwrap();
    bytes.truncate(HEADER_BYTES - 8);
    let names_start = (HEADER_BYTES + graph.len() + 1) as u64;
    bytes.extend([&names_start.to_le_bytes(), graph, &[END], names].concat());
    seal(&mut bytes);
    bytes
}

const END: u8 = 0;
const CONTENTS: u8 = 6;
const RANDOM: u8 = 8;
const CLOCK: u8 = 9;

#[test]
fn a_forged_state_changes_nothing_that_environments_share() {
    let not_own = "cannot restore: the save has a change to something that is not its own";
    let no_metatable =
        "cannot restore: the save needs the metatable of strings, which is not available here";
    let random = [&[RANDOM, 7, 0][..], &[1; 32]].concat();
    for (graph, names, expected) in [
        (&[CONTENTS, 7, 0, 0, 0][..], &[4][..], no_metatable),
        (&random, b"\x01\x0bmath.random", not_own),
        (&[CLOCK, 99], &[], not_own),
    ] {
        let (mut lua, bytes) = (sandbox(), forged_state(graph, names));
        let environment = tenant(&mut lua, "");
        let error = lua.persist().environment(&environment).restore_state(&bytes[..]).err();
        assert_eq!(error.as_ref().map(|error| error.message()), Some(expected));
        lua.persist().restore_state(&bytes[..]).unwrap();
    }
}

#[test]
fn an_environment_takes_its_own_tasks_and_no_others() {
    let source = "local task = require 'ciranda.task'
        heard = task.channel()
        task.spawn(function() task.sleep(1) heard:send 'late' end)
        task.spawn(heard.send, heard, 'early')
        function listen() return heard:recv() .. heard:recv() .. heard:recv() end
        function speak() heard:send 'prompt' end";
    let neighbours = "local task = require 'ciranda.task'
        task.spawn(string.len, 'hunter2')
        task.spawn(function() task.sleep(9) end)";
    let mut lua = sandbox();
    lua.eval::<()>(neighbours).unwrap();
    let (own, _) = (tenant(&mut lua, source), tenant(&mut lua, neighbours));
    let speak: Function = own.get(&mut lua, "speak").unwrap();
    let _speaking = lua.spawn::<()>(&speak, ()).unwrap();
    let mut bytes = save_of(&mut lua, &own);
    assert!(!String::from_utf8_lossy(&bytes).contains("hunter2"));

    // The tasks are the new environment's own in their turn.
    let mut lua = sandbox();
    let new = tenant(&mut lua, "");
    lua.persist().environment(&new).restore_state(&bytes[..]).unwrap();
    bytes = save_of(&mut lua, &new);
    let mut lua = sandbox();
    let new = tenant(&mut lua, "");
    lua.persist().environment(&new).restore_state(&bytes[..]).unwrap();
    let listen: Function = new.get(&mut lua, "listen").unwrap();
    lua.set("listen", listen).unwrap();
    assert_eq!(run::<String>(&mut lua, "return listen()").unwrap(), "earlypromptlate");
    assert_eq!(lua.step_tasks(Budget::fuel(1)), Step::Done(()));
}
