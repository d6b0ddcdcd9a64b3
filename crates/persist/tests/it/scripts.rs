//! `ciranda.persist`: names, and what is refused.

use crate::{failure, full_state, run};

#[test]
fn a_refusal_gives_the_path_and_the_line() {
    let waits_with = |body: &str| {
        format!(
            "local t = task.spawn(function()\n{body}\nend) task.yield() local _ <close> = t persist.save {{ job = t }}"
        )
    };
    for (source, expected) in [
        ("log = io.tmpfile() persist.save { a = { log } }".to_owned(), "a file (at value.a[1])"),
        ("local f = io.tmpfile() persist.save { [function() return f end] = 1 }".into(), "a file (at value, a key, upvalue f)"),
        ("persist.save(setmetatable({}, { io.tmpfile():lines() }))".into(), "a host function (at value, its metatable[1])"),
        ("persist.save(debug.upvalueid(task.all, 1))".into(), "a light userdata (at value)"),
        ("persist.save { me = coroutine.running() }".into(), "the running coroutine (at value.me)"),
        ("local t t = task.spawn(function() persist.save(t) end) t:await()".into(), "the running task (at value)"),
        (
            "local co = coroutine.wrap(function()\nlocal log = io.tmpfile()\ncoroutine.yield()\nend) co() persist.save { ai = co }".into(),
            "a file (at value.ai, which waits at main.lua:3, local log)",
        ),
        (
            "local co = coroutine.create(function()\ntask.sleep(1) end)
             local t <close> = task.spawn(coroutine.resume, co) task.yield() persist.save(co)".into(),
            "a coroutine without the task that is running it (at value, which waits at main.lua:2)",
        ),
        (
            waits_with("require('ciranda.net').listen('127.0.0.1', 0):accept()"),
            "a task that waits for a connection (at value.job, which waits at main.lua:2)",
        ),
    ] {
        assert_eq!(failure(&mut full_state(), &source), format!("cannot save {expected}"));
    }
}

#[test]
fn a_failed_save_changes_nothing() {
    let source = "local ch, file = task.channel(2), io.tmpfile()
        ch:send(1)
        local co = coroutine.wrap(function() for i = 1, 3 do coroutine.yield(i) end end)
        co()
        local sleeper = task.spawn(function() task.sleep(2) return task.now() end)
        task.sleep(1)
        assert(not pcall(persist.save, { ch, co, sleeper, { { { file } } } }))
        return ch:recv(), co(), sleeper:await()";
    assert_eq!(run(&mut full_state(), source).ok(), Some((1, 2, 2.0)));
}

#[test]
fn names_become_the_restoring_sides_own() {
    let source = "local file, world, other = io.tmpfile(), {}, {}
        local bytes = persist.save({ file, world, _G, string, print, math.random, require, io.stdout, task, task.all,
            package.loaded, getmetatable '' }, { log = file, world = world })
        local t = persist.restore(bytes, { log = io.stderr, world = other })
        for i, own in ipairs { io.stderr, other, _G, string, print, math.random, require, io.stdout, task, task.all,
            package.loaded, getmetatable '' } do assert(t[i] == own, i) end
        persist.restore(bytes, { log = file })";
    let expected = "cannot restore: the save needs the name 'world', which is not available here";
    assert_eq!(failure(&mut full_state(), source), expected);
}

#[test]
fn a_save_that_would_hold_only_a_name_is_refused() {
    let prelude =
        "local game = { score = 1, null = {}, Hero = { __name = 'Hero' }, play = function() end }
        package.loaded.game = game ";
    for (arguments, what) in [
        ("game", "the module 'game'"),
        ("_G", "the globals table"),
        ("package.loaded", "package.loaded"),
        ("game.Hero", "'game.Hero'"),
        ("game, { world = game }", "the value that has the name 'world'"),
    ] {
        assert_eq!(
            failure(&mut full_state(), &format!("{prelude} persist.save({arguments})")),
            format!("cannot save {what}, which goes by name: save a table that holds its data")
        );
    }
    let source = "local function copy(value) return persist.restore(persist.save(value)) end
        assert(copy { game }[1] == game and copy(game.null) == game.null and copy(game.play) == game.play)";
    run::<()>(&mut full_state(), &format!("{prelude} {source}")).unwrap();
}

/// A script that saves a call of a module's function, which uses a local that `other` may change.
fn saves_a_call(local: &str, other: &str, names: &str) -> String {
    format!(
        "local state, quest, push = {local}, {{}}, table.insert
        package.loaded.quest = quest
        local function helper() {other} end
        function quest.other() helper() end
        function quest.wait() coroutine.yield() return state end
        local co = coroutine.wrap(quest.wait)
        co()
        return persist.restore(persist.save(co, {names}), {names})() == state"
    )
}

#[test]
fn a_local_that_its_module_changes_is_not_split_in_two() {
    for (local, other) in [
        ("0", "state = state + 1"),
        ("0", "return function() state = 1 end"),
        ("{}", "state.score = 1"),
        ("{}", "state[#state + 1] = 1"),
        ("{}", "table.insert(state, 1)"),
        ("{}", "push(state, 1)"),
        ("{}", "local list = state or {} list[1] = 1"),
        ("{ { hp = 1 } }", "local first = state[1] first.hp = 0"),
        ("setmetatable({}, {})", "state:push(1)"),
        ("task.channel()", ""),
    ] {
        let message = failure(&mut full_state(), &saves_a_call(local, other, "nil"));
        let start = "cannot save a copy of the local 'state', which the module 'quest' may change";
        assert!(message.starts_with(start), "{other}: {message}");
    }
    let is_same = |local, other, names| run(&mut full_state(), &saves_a_call(local, other, names));
    assert_eq!(is_same("{}", "state.score = 1", "{ state = state }").ok(), Some(true));
    assert_eq!(is_same("5", "return state", "nil").ok(), Some(true));
    let reads = "local out = {} table.insert(out, state[1]) out.n = #state return ipairs(state)";
    assert_eq!(is_same("{ 'constant' }", reads, "nil").ok(), Some(false));
}

#[test]
fn frames_and_closures_keep_old_code_while_globals_and_modules_are_new() {
    let program = |version: &str| {
        format!(
            "package.preload.quest = function()
               local quest = {{ log = {{ '{version}' }}, null = {{}}, Hero = {{}} }}
               quest.Hero.__index = quest.Hero
               function quest.Hero.cry() return '{version}' end
               function quest.word() return '{version}' end
               function quest.wait() coroutine.yield() return '{version}' end
               return quest
             end
             function word() return '{version}' end
             local function own() return '{version}' end "
        )
    };
    let save = "local quest = require 'quest'
        local kept, log, null, hero = quest.word, quest.log, quest.null, setmetatable({}, quest.Hero)
        local co = coroutine.wrap(function()
          return table.concat({ quest.wait(), own(), log[1], '|', word(), quest.word(), kept(), hero:cry() }, ' '),
            null == quest.null
        end)
        co()
        return persist.save(co)";
    let bytes: ciranda::Bytes = run(&mut full_state(), &(program("old") + save)).unwrap();
    let mut lua = full_state();
    lua.set("bytes", bytes).unwrap();
    let seen = run(&mut lua, &(program("new") + "return persist.restore(bytes)()"));
    assert_eq!(seen.ok(), Some(("old old old | new new new new".to_owned(), true)));
}

#[test]
fn a_library_function_is_found_behind_a_wrapper() {
    let source = "local original = tostring
        function tostring(value) return original(value) end
        return persist.restore(persist.save(original)) == original";
    assert!(run::<bool>(&mut full_state(), source).unwrap());
}

#[test]
fn finalisers_are_kept_and_not_gained() {
    let source = "count = 0
        local class = {}
        local without = setmetatable({}, class)
        class.__gc = function() count = count + 1 end
        local with = setmetatable({}, class)
        persist.restore(persist.save { with, without })
        collectgarbage()
        return count, with ~= without";
    assert_eq!(run(&mut full_state(), source).ok(), Some((1, true)));
}

#[test]
fn what_only_a_weak_table_holds_is_left_out() {
    let source = "local file, first = io.tmpfile(), {}
        local cache, chain, link = setmetatable({ file }, { __mode = 'v' }), setmetatable({}, { __mode = 'k' }), first
        for _ = 1, 1000 do chain[link] = {} link = chain[link] end
        local copy, length = persist.restore(persist.save { cache, chain, first }), 0
        link = copy[3]
        while copy[2][link] do link, length = copy[2][link], length + 1 end
        return next(copy[1]) == nil and file ~= nil, length";
    assert_eq!(run(&mut full_state(), source).ok(), Some((true, 1000)));
}

#[test]
fn a_traversal_goes_on_from_a_key_that_has_been_deleted_and_collected() {
    let source = "for _, key in ipairs { function() return {} end, function(i) return 'k' .. i end,
            function(i) return i end, function(i) return -i end, function(i) return ('x'):rep(50) .. i end } do
          local t = {}
          for i = 1, 40 do t[key(i)] = i end
          local co = coroutine.wrap(function() for k, v in pairs(t) do t[k] = nil coroutine.yield(v) end end)
          for i = 1, 40 do
            assert(co() == i)
            collectgarbage()
            co = persist.restore(persist.save(co))
          end
        end";
    run::<()>(&mut full_state(), source).unwrap();
}
