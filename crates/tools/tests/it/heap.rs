use ciranda_tools::{HeapSummary, Profiler};

use crate::{run, state};

/// The longest path that holds most of the heap.
fn culprit(summary: &HeapSummary) -> &str {
    let mut holders =
        summary.paths.iter().filter(|(_, usage)| usage.bytes > summary.total.bytes / 2);
    &holders.next_back().unwrap_or_else(|| panic!("{summary}")).0
}

#[test]
fn the_path_to_what_grows_is_found() {
    let big = "('x'):rep(1e6)";
    let cases = [
        (format!("local kept = {big} function f() return kept end"), "_G.f > upvalue kept"),
        (format!("t = setmetatable({{}}, {{ ['a b'] = {big} }})"), "_G.t > metatable[\"a b\"]"),
        (format!("t = {{ [{big}] = true }}"), "_G.t > keys"),
        (
            format!(
                "co = coroutine.create(function() local x = {big} coroutine.yield() end) coroutine.resume(co)"
            ),
            "_G.co > main.lua: local x",
        ),
        (
            format!("k = {{{{}}}} t = setmetatable({{ [k[1]] = {big} }}, {{ __mode = 'k' }})"),
            "_G.t[*]",
        ),
        ("m = {} for i = 1, 5e3 do m['k' .. i] = ('x'):rep(500) end".into(), "_G.m[*]"),
        ("for i = 1, 3e4 do list = { next = list } end".into(), "_G.list.next.next…"),
    ];
    for (source, path) in cases {
        let mut lua = state();
        run(&mut lua, &source);
        assert_eq!(culprit(&HeapSummary::of(lua.heap())), path);
    }
}

#[test]
fn the_total_is_what_a_collection_leaves() {
    let mut lua = state();
    run(
        &mut lua,
        "kept, weak = {}, setmetatable({}, { __mode = 'v' })
         for i = 1, 2e4 do kept[i] = { name = 'n' .. i, function() return i end } end
         weak[1] = { ('x'):rep(1e7) }",
    );
    let total = HeapSummary::of(lua.heap()).total.bytes as f64;
    lua.collect_garbage().unwrap();
    let ratio = total / lua.memory_used() as f64;
    assert!((0.8..1.1).contains(&ratio), "{ratio}");
}

#[test]
fn the_largest_heap_has_what_a_script_held_in_a_local() {
    let mut lua = state();
    let profiler = Profiler::allocations_and_heap(&mut lua);
    run(&mut lua, "local log = {} for i = 1, 3e3 do log[i] = ('x'):rep(1000) end");
    let profile = profiler.stop(&mut lua);
    assert_eq!(culprit(profile.largest_heap().unwrap()), "(running) > main.lua: local log[*]");
}
