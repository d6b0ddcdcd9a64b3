//! A save with its checksums put right, restored and run.

#![no_main]

use ciranda::{Cx, Function, Libs, Result, Task};
use ciranda_bytecode::chunk;
use ciranda_fuzz::untrusted;

/// Where a save has its kind, and where a binary chunk has the length of its body and then that.
const KIND_AT: usize = 21;
const CHUNK_LENGTH_AT: usize = 39;
const CHUNK_BODY_AT: usize = 51;

/// Restores a value, and calls or resumes it. Then it lets the restored tasks run.
const SCRIPT: &str = "local bytes = ...
    local ok, value = pcall(require('ciranda.persist').restore, bytes)
    if not ok then return end
    if type(value) == 'thread' then coroutine.resume(value) coroutine.close(value) end
    pcall(require('ciranda.persist').save, value)
    pcall(value)
    require('ciranda.task').sleep(100)";

fn seal_chunks(bytes: &mut [u8]) {
    for at in 0..bytes.len() {
        let length = bytes[at..]
            .strip_prefix(b"\x1bLua")
            .and_then(|_| bytes.get(at + CHUNK_LENGTH_AT..)?.first_chunk());
        let end =
            length.map(|&length| at + CHUNK_BODY_AT + usize::from(u16::from_le_bytes(length)));
        if let Some(chunk) = end.and_then(|end| bytes.get_mut(at..end)) {
            chunk::seal(chunk);
        }
    }
}

fn load(lua: &mut Cx, bytes: &[u8]) -> Result<Function> {
    lua.set_fuel_limit(Some(50_000));
    let tasks: Vec<Task> = match bytes.get(KIND_AT) {
        Some(1) => vec![lua.persist().restore_task(bytes)?],
        Some(2) => lua.persist().restore_state(bytes)?,
        _ => Vec::new(),
    };
    for mut task in tasks {
        let _ = task.step::<()>(lua, ciranda::Budget::UNLIMITED);
    }
    lua.load("restore", SCRIPT)?.bind(lua, ciranda::Bytes(bytes.to_vec()))
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut bytes = input.to_vec();
    seal_chunks(&mut bytes);
    ciranda_persist::seal(&mut bytes);
    untrusted::run_with_fuel(Libs::Safe, &bytes, 20, |lua| load(lua, &bytes));
});
