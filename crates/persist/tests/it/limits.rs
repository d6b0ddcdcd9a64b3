//! Saving and restoring use fuel and memory, and no native stack.

use ciranda::{ErrorKind, Lua};

use crate::{full_state, run, state};

const DATA: &str = "data = {} for i = 1, 20000 do data[i] = { i } end bytes = persist.save(data)";

#[test]
fn both_directions_use_fuel() {
    for source in ["persist.save(data)", "persist.restore(bytes)"] {
        let mut lua = full_state();
        run::<()>(&mut lua, DATA).unwrap();
        lua.set_fuel_limit(Some(10_000));
        assert_eq!(run::<()>(&mut lua, source).unwrap_err().kind(), ErrorKind::Fuel, "{source}");
    }
}

#[test]
fn both_directions_count_toward_the_memory_limit() {
    for source in ["persist.save(data)", "persist.restore(bytes)"] {
        let mut lua = full_state();
        run::<()>(&mut lua, DATA).unwrap();
        lua.collect_garbage().unwrap();
        let used = lua.memory_used();
        lua.set_memory_limit(Some(used + (400 << 10)));
        assert_eq!(run::<()>(&mut lua, source).unwrap_err().kind(), ErrorKind::Memory, "{source}");
        lua.set_memory_limit(Some(used + (4 << 20)));
        run::<()>(&mut lua, &format!("for _ = 1, 8 do {source} end")).unwrap();
    }
}

#[test]
fn depth_takes_no_native_stack() {
    let source = "local list, f, co
        for i = 1, 20000 do
          local inner, below = f, co
          list, f, co = { list }, function() return inner end, coroutine.wrap(function() coroutine.yield() return below end)
          co()
        end
        local copy, depth = persist.restore(persist.save { list, f, co }), 0
        list, f, co = table.unpack(copy)
        while list do list, f, co, depth = list[1], f(), co(), depth + 1 end
        return depth, f == nil and co == nil";
    let work = move || run::<(i64, bool)>(&mut state(Lua::builder()), source).ok();
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap();
    assert_eq!(thread.join().unwrap(), Some((20000, true)));
}

#[test]
fn an_emptied_array_keeps_its_border() {
    let source = "local t = {}
        for i = 1, 1 << 16 do t[i] = i end
        for i = 1 << 16, 2, -1 do t[i] = nil assert(#t == i - 1) end
        return #persist.restore(persist.save(t))";
    assert_eq!(run(&mut full_state(), source).ok(), Some(1));
}

#[test]
fn a_suspended_entity_takes_under_a_hundred_bytes() {
    let source =
        "local function think(self) while true do self.x = self.x + coroutine.yield() end end
        local entities = {}
        for id = 1, 2000 do
          entities[id] = coroutine.create(think)
          coroutine.resume(entities[id], { id = id, x = id / 3, y = id / 7, hp = 100 })
        end
        return #persist.save(entities) // 2000";
    assert!(run::<i64>(&mut full_state(), source).unwrap() < 100);
}

#[test]
fn a_task_that_is_being_killed_restores_nothing() {
    let mut lua = full_state();
    lua.set_fuel_limit(Some(100_000));
    let source = "local bytes = persist.save(task.spawn(function() end))
        local _ <close> = setmetatable({}, { __close = function()
          problem = select(2, pcall(persist.restore, bytes))
        end })
        while true do end";
    assert_eq!(run::<()>(&mut lua, source).unwrap_err().kind(), ErrorKind::Fuel);
    assert_eq!(
        lua.get::<String>("problem").unwrap(),
        "cannot restore: the script is being stopped"
    );
}

#[test]
fn a_small_save_from_all_over_a_large_heap_takes_little_memory() {
    let mut lua = full_state();
    let source = "all, some = {}, {}
        for i = 1, 100000 do all[i] = {} end
        for i = 1, 500 do some[i] = all[i * 200] end";
    run::<()>(&mut lua, source).unwrap();
    lua.collect_garbage().unwrap();
    let used = lua.memory_used();
    lua.set_memory_limit(Some(used + (200 << 10)));
    run::<()>(&mut lua, "persist.save(some)").unwrap();
}

#[test]
fn a_large_table_of_strings_comes_back_in_order() {
    let source = "local words = {}
        for i = 1, 40001 do words['key' .. i] = i % 3 == 0 and '\\t\\3abc' or 'value' .. i end
        local bytes = persist.save(words)
        words = nil
        collectgarbage()
        local copy, count = persist.restore(bytes), 0
        for key, value in pairs(copy) do
          count = count + 1
          assert(key == 'key' .. count and copy[key] == value)
          assert(value == (count % 3 == 0 and '\\t\\3abc' or 'value' .. count))
        end
        return count";
    assert_eq!(run(&mut full_state(), source).ok(), Some(40001));
}
