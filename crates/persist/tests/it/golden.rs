//! Saves that releases have written, which every later one must resume.
//!
//! A file of `tests/golden/` is never replaced. `CIRANDA_ADD_GOLDEN=1` adds those that are missing.

use std::path::PathBuf;
use std::{env, fs};

use ciranda::{Budget, Lua, Step};
use ciranda_vm::HasVm;

use crate::{case_names, finish_case, full_state, run, save_case};

/// Each kind of frame that only preemption leaves on top of a task.
const PREEMPTED: &str = r#"
    local function three() return 1, 2, 3 end
    local sum = 0
    for i = 1, 3 do sum = sum + select('#', three()) + #{three()} end
    sum = sum + #load("return {" .. ("{1, 'a'},"):rep(300) .. "}", "=entries")()
    local text = ("ab"):rep(400)
    return sum + #text:gsub("a", "cc") + text:find("b$") + #text:match("(.-)$")
        + #table.concat({text:byte(1, 200)}) + text:gmatch("()b$")() + math.min(table.unpack({5, 4}))"#;
const PREEMPTED_RESULT: i64 = 18 + 300 + 1200 + 800 + 800 + 400 + 800 + 4;

pub fn path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(name)
}

fn golden(name: &str, make: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
    if env::var_os("CIRANDA_ADD_GOLDEN").is_some() && !path(name).exists() {
        fs::write(path(name), make()).unwrap();
    }
    fs::read(path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

#[test]
fn each_case_finishes_in_a_new_state() {
    let finish = |name: &str| finish_case(&mut full_state(), &save_case(name)?);
    let failures = case_names()
        .into_iter()
        .filter_map(|it| Some(format!("{it}: {}", finish(&it).err()?.message())));
    assert_eq!(failures.collect::<Vec<_>>().join("\n"), "");
}

#[test]
fn each_case_has_a_golden_save_that_finishes() {
    for name in case_names() {
        golden(&format!("{name}.value"), || save_case(&name).unwrap());
    }
    for (name, bytes) in values() {
        finish_case(&mut full_state(), &bytes).unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

/// The golden saves of values, by name.
pub fn values() -> Vec<(String, Vec<u8>)> {
    let names =
        fs::read_dir(path("")).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.ends_with(".value")).collect();
    names.sort();
    names
        .into_iter()
        .map(|name| (fs::read(path(&name)).unwrap(), name))
        .map(|(bytes, name)| (name, bytes))
        .collect()
}

#[test]
fn the_bytes_depend_on_neither_addresses_nor_hash_seeds() {
    for name in case_names() {
        assert!(save_case(&name).unwrap() == save_case(&name).unwrap(), "{name}");
    }
}

/// A save for each step of a task that is preempted as often as it can be, one after another.
fn preempted_saves() -> Vec<u8> {
    let mut lua = Lua::new().unwrap();
    let main = lua.load("main.lua", PREEMPTED).unwrap();
    let (mut task, mut bytes) = (lua.task(&main, ()).unwrap(), Vec::new());
    for step in 0.. {
        // The long loops of library functions give many saves that are alike.
        if step < 40 || step % 200 == 0 {
            lua.persist().save_task(&task, &mut bytes).unwrap();
        }
        if let Step::Done(result) = task.step::<i64>(&mut lua, Budget::fuel(1)).unwrap() {
            assert_eq!(result, PREEMPTED_RESULT);
            break;
        }
    }
    bytes
}

#[test]
fn preempted_tasks_finish() {
    for saves in [golden("preempted.tasks", preempted_saves), preempted_saves()] {
        let (mut rest, mut count) = (&saves[..], 0);
        while !rest.is_empty() {
            let mut lua = Lua::new().unwrap();
            let mut task = lua.persist().restore_task(&mut rest).unwrap();
            assert_eq!(
                task.step(&mut lua, Budget::UNLIMITED).unwrap(),
                Step::Done(PREEMPTED_RESULT)
            );
            count += 1;
        }
        assert!(count > 20, "{count} saves");
    }
}

#[test]
fn a_task_that_has_not_started_finishes() {
    let bytes = golden("unstarted.task", || {
        let saves = preempted_saves();
        saves[..ciranda_persist::declared_length(&saves).unwrap() as usize].to_vec()
    });
    let mut lua = Lua::new().unwrap();
    let mut task = lua.persist().restore_task(&bytes[..]).unwrap();
    assert_eq!(task.step(&mut lua, Budget::UNLIMITED).unwrap(), Step::Done(PREEMPTED_RESULT));
}

#[test]
fn a_whole_state_goes_on() {
    let bytes = golden("whole.state", || {
        let (mut lua, mut bytes) = (full_state(), Vec::new());
        let source = "math.randomseed(42) math.random()
            package.loaded.scores = { best = 7 }
            function string.shout(text) return text:upper() end
            dofile = nil
            task.sleep(100)
            alarm = task.lazy(task.now)";
        run::<()>(&mut lua, source).unwrap();
        lua.persist().save_state([], &mut bytes).unwrap();
        bytes
    });
    let mut lua = full_state();
    assert!(lua.persist().restore_state(&bytes[..]).unwrap().is_empty());
    let source = "local next = math.random(0)
        math.randomseed(42) math.random()
        return next == math.random(0) and dofile == nil, require('scores').best, ('a'):shout(), alarm:await()";
    assert_eq!(run(&mut lua, source).ok(), Some((true, 7, "A".to_owned(), 100.0)));
}

/// `forms.txt` has a line for each form that a release has had, and lines are only ever added.
#[test]
fn each_released_form_of_a_library_function_is_current_or_has_a_migration() {
    let mut lua = full_state();
    run::<()>(&mut lua, "").unwrap();
    let vm = lua.vm();
    let forms = vm.natives().iter().filter(|it| !it.1.form().resumptions.is_empty());
    let current: Vec<_> =
        forms.map(|(name, native)| format!("{name}: {}", native.form())).collect();
    let released =
        String::from_utf8(golden("forms.txt", || (current.join("\n") + "\n").into())).unwrap();
    for line in released.lines() {
        let (function, form) = line.split_once(": ").unwrap();
        assert_eq!(ciranda_persist::unmigrated(vm, function, form), None);
    }
    for line in &current {
        assert!(released.lines().any(|it| it == line), "add this line to forms.txt: {line}");
    }
    let complaint = |form| ciranda_persist::unmigrated(vm, "base.pcall", form).unwrap();
    assert_eq!(complaint("version 1; step 9"), "base.pcall needs a new version, and a migration");
    assert_eq!(complaint("version 0; step 9"), "base.pcall needs a migration from version 0");
}
