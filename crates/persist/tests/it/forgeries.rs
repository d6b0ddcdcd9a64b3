//! Damaged saves are refused, and forged ones do no harm. The fuzz target `restore` goes further.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use ciranda::{Budget, ErrorKind, Function, Libs, Lua, Value};
use ciranda_bytecode::{Capture, Count, Instruction, Pc, Prototype, Reg, chunk};
use ciranda_persist::{HEADER_BYTES, seal};

use crate::{finish_case, full_state, golden, run, save_case, state};

fn refusal(lua: &mut Lua, bytes: &[u8]) -> String {
    lua.persist().restore::<Value>(bytes).unwrap_err().message().to_owned()
}

#[test]
fn a_truncated_or_damaged_save_is_refused_and_starts_nothing() {
    let (mut lua, bytes) = (full_state(), save_case("mutex_queue").unwrap());
    for length in 0..bytes.len() {
        assert_eq!(refusal(&mut lua, &bytes[..length]), "cannot restore: the save is truncated");
    }
    for position in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[position] ^= 1 << (position % 8);
        let expected = match position {
            ..8 => "this is not a save",
            8 => "the save is of format 0, which this version of Ciranda does not know",
            _ => "the save is damaged",
        };
        assert_eq!(
            refusal(&mut lua, &damaged),
            format!("cannot restore: {expected}"),
            "{position}"
        );
    }
    assert_eq!(lua.step_tasks(Budget::fuel(1)), ciranda::Step::Done(()));
}

#[test]
fn a_save_that_is_refused_at_its_last_byte_leaves_no_task_and_no_finaliser() {
    let mut lua = full_state();
    let source = "local noisy = setmetatable({}, { __gc = function() heard = true end })
        local t = task.lazy(print)
        local sleeper = task.spawn(function() task.sleep(1) heard = true end)
        local bytes = persist.save { noisy, t, sleeper }
        sleeper:cancel()
        getmetatable(noisy).__gc = nil
        return bytes";
    let mut bytes = run::<ciranda::Bytes>(&mut lua, source).unwrap().0;
    let names_start = u64::from_le_bytes(bytes[HEADER_BYTES - 8..HEADER_BYTES].try_into().unwrap());
    bytes[names_start as usize - 1] = 99;
    seal(&mut bytes);
    assert_eq!(refusal(&mut lua, &bytes), "cannot restore: the save has a part of an unknown kind");
    assert!(run::<bool>(&mut lua, "task.sleep(5) collectgarbage() return heard == nil").unwrap());
}

/// The save of a closure of `code`, whose one child captures register 1.
fn save_of_code(code: Vec<Instruction>) -> Vec<u8> {
    let end = Instruction::Return { first: Reg(0), count: Count::Fixed(0) };
    let child = Prototype {
        captures: vec![Capture::Local(Reg(1))],
        code: vec![end],
        ..Prototype::default()
    };
    let code = code.into_iter().chain([end]).collect();
    let function = Prototype {
        parameters: 2,
        frame_size: 6,
        code,
        children: vec![Arc::new(child)],
        ..Prototype::default()
    };
    let mut bytes = Vec::new();
    Lua::new().unwrap().persist().save(Value::Nil, &mut bytes).unwrap();
    // A root that is a closure of new code, with no name.
    let mut out = ciranda_persist::Writer([&bytes[..HEADER_BYTES], &[1, 11, 0, 0, 0]].concat());
    out.text(&chunk::write(None, &function, false));
    out.byte(0);
    let mut bytes = out.0;
    let length = bytes.len() as u64;
    bytes[HEADER_BYTES - 8..HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
    seal(&mut bytes);
    bytes
}

#[test]
fn code_that_could_spy_on_a_function_that_it_calls_is_refused() {
    use Instruction::*;
    let call = |function| Call {
        function: Reg(function),
        args: Count::Fixed(0),
        results: Count::Fixed(0),
    };
    let (copy, capture) =
        (|dst, src| Move { dst: Reg(dst), src: Reg(src) }, Closure { dst: Reg(2), child: 0 });
    let mut lua = state(Lua::builder().libs(Libs::Safe));
    lua.persist()
        .restore::<Function>(&save_of_code(vec![capture, copy(2, 0), call(2), copy(2, 1)])[..])
        .unwrap();
    for spy in [
        vec![copy(0, 3)],
        vec![call(0), copy(0, 1)],
        vec![capture, call(0)],
        vec![ToBeClosed { variable: Reg(1) }, call(0)],
        vec![call(1), capture],
        vec![copy(2, 1), ForLoop { state: Reg(0), body: Pc(1) }],
    ] {
        let expected = "cannot restore: the save has code that the compiler could not have made";
        assert_eq!(refusal(&mut lua, &save_of_code(spy.clone())), expected, "{spy:?}");
    }
}

/// The positions in a save that are not in its binary chunks, which have a checksum of their own.
fn positions_outside_code(bytes: &[u8]) -> Vec<usize> {
    const CHUNK_HEADER: usize = 39;
    let (mut positions, mut at) = (Vec::new(), HEADER_BYTES);
    while at < bytes.len() {
        if bytes[at..].starts_with(b"\x1bLua") {
            let length = u64::from_le_bytes(bytes[at + CHUNK_HEADER..][..8].try_into().unwrap());
            at += CHUNK_HEADER + 12 + length as usize;
        } else {
            positions.push(at);
            at += 1;
        }
    }
    positions
}

/// `CIRANDA_FORGERIES` sets how many are made of each golden save.
#[test]
fn whatever_is_restored_from_a_forgery_runs_safely() {
    let count = std::env::var("CIRANDA_FORGERIES").map_or(20, |text| text.parse().unwrap());
    let (mut accepted, mut refused) = (0, 0);
    for (name, original) in golden::values() {
        let (positions, mut random) = (positions_outside_code(&original), DefaultHasher::new());
        let mut below = |bound: usize| {
            name.hash(&mut random);
            random.finish() as usize % bound
        };
        for _ in 0..count {
            let mut bytes = original.clone();
            for _ in 0..=below(2) {
                let at = positions[below(positions.len())];
                let choices = [
                    bytes[at].wrapping_add(1),
                    bytes[at].wrapping_sub(1),
                    bytes[at] ^ 1 << below(8),
                    below(17) as u8,
                ];
                bytes[at] = choices[below(choices.len())];
            }
            seal(&mut bytes);
            let mut lua = state(Lua::builder().libs(Libs::Safe).memory_limit(8 << 20));
            lua.set_fuel_limit(Some(100_000));
            match finish_case(&mut lua, &bytes) {
                Err(error)
                    if error.kind() == ErrorKind::Runtime
                        && error.message().contains("cannot restore") =>
                {
                    refused += 1
                }
                _ => accepted += 1,
            }
            lua.collect_garbage().ok();
        }
    }
    assert!(accepted > count && refused > count, "{accepted} accepted, {refused} refused");
}

#[test]
fn a_forged_guard_does_not_wake_a_task_that_awaits_another() {
    let mut lua = full_state();
    let source = r#"local mutex, gate = task.mutex(), task.channel()
        local gated = task.spawn(function() gate:recv() end)
        local awaiter = task.spawn(function()
          local guard = mutex:lock()
          guard:unlock()
          gated:await()
          return guard
        end)
        task.yield()
        local bytes = persist.save { held = mutex:lock(), awaiter = awaiter, gate = gate }
        -- The released guard becomes one that waits.
        local forged, count = bytes:gsub("\15([\0-\3])\2\0\0", "\15%1\2\3\1")
        assert(count == 1)
        return forged"#;
    let mut bytes = run::<ciranda::Bytes>(&mut lua, source).unwrap();
    seal(&mut bytes.0);
    lua.set("bytes", bytes).unwrap();
    let source = "local copy = persist.restore(bytes)
        copy.held:unlock()
        task.yield()
        copy.awaiter:cancel()
        task.yield()
        copy.awaiter = nil
        collectgarbage()
        local litter = {}
        for i = 1, 2e4 do litter[i] = ('A'):rep(41 + i % 60) .. i end
        copy.gate:send(1)
        task.sleep(1)";
    run::<()>(&mut lua, source).unwrap();
}
