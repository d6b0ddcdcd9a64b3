//! Scripts that try to make the host allocate what the memory limit does not count.

/// Each with its name. It must end by itself, or with a memory error.
pub const HOGS: &[(&str, &str)] = &[
    (
        "endless_shapes_kept",
        "local kept = {} for i = 1, 1e9 do local make = load(('return { a%d = 1, b = 2, c = 3 }'):format(i)) kept[i] = (make or error('not enough memory', 0))() end",
    ),
    (
        "endless_shapes_dropped",
        "local make = 'local t = {} t.a%d = 1 ' .. ('t.b# = 1 '):rep(30):gsub('()#', '%1')
        for i = 1, 3000 do assert(pcall(assert(load(make:format(i))))) end",
    ),
    (
        "endless_computed_shapes",
        "for i = 1, 2e4 do assert(pcall(function()
          local t = {} for j = 0, 7 do t['k' .. j .. '_' .. (i >> 2 * j) % 16] = j end
        end)) end",
    ),
    ("identities", "local kept = {} for i = 1, 1e9 do kept[i] = {} tostring(kept[i]) end"),
    ("short_strings", "local kept = {} for i = 1, 1e9 do kept[i] = tostring(i) end"),
    (
        "finalisers",
        "local last, class = nil, { __gc = function() end } while true do last = setmetatable({ last }, class) end",
    ),
    (
        "resurrection",
        "local class = {} function class:__gc() setmetatable(self, class) end
        for i = 1, 1e5 do setmetatable({ ('x'):rep(1e4) }, class) end",
    ),
    (
        "ephemerons",
        "local chain, key = setmetatable({}, { __mode = 'k' }), {} first = key
        while true do chain[key] = {} key = chain[key] end",
    ),
    (
        "closing_variables",
        "local value = setmetatable({}, { __close = rawequal })
        load('local v = ... local function f() ' .. ('local _ <close> = v '):rep(150) .. 'f() end f()')(value)",
    ),
    (
        "variables_that_have_been_closed",
        "local value, kept = setmetatable({}, { __close = rawequal }), {}
        local source = 'local v = ... local function f(n) %s if n > 0 then f(n - 1) end end return f'
        local f = load(source:format(('local _ <close> = v '):rep(150)))(value)
        for i = 1, 100 do kept[i] = coroutine.create(f) assert(coroutine.resume(kept[i], 110)) end",
    ),
    (
        "an_error_that_ends_ever_more_threads",
        "local coro, hub = require 'ciranda.coro'
        local function deep(n) if n > 0 then deep(n - 1) end error('lost') end
        local function fail()
          local _ <close> = setmetatable({}, { __close = function() coro.transfer(hub) end })
          deep(20)
        end
        hub = coro.create(function()
          for _ = 1, 5000 do coro.transfer(coro.create(fail)) end
          coro.transfer(coro.main)
        end)
        coro.transfer(hub)",
    ),
    ("traceback_of_deep_recursion", "local function f() return 1 + f() end f()"),
    (
        "one_large_name_in_a_traceback",
        "local name = ('n'):rep(2e5)
        load(('local function %s() return 1 + %s() end %s()'):format(name, name, name))()",
    ),
    (
        "large_chunk_names",
        "local kept, name = {}, ('n'):rep(1e5) for i = 1, 1e9 do kept[i] = load('', name) or error('not enough memory', 0) end",
    ),
    (
        "large_variable_names",
        "local kept, source = {}, 'local ' .. ('n'):rep(1e5)
        for i = 1, 200 do kept[i] = load(source, '=') end",
    ),
    (
        "large_upvalue_names",
        "local kept, name = {}, ('n'):rep(1e5)
        local source = ('local %s return function() return %s end'):format(name, name)
        for i = 1, 200 do local make = load(source, '=') kept[i] = make and make() end",
    ),
    (
        "a_large_name_shared_by_functions",
        "local kept, text = {}, ('f = function(%s) end '):format(('n'):rep(1e4))
        local source = text:rep(20) .. 'return f'
        for i = 1, 1000 do local make = load(source, '=') kept[i] = make and make() end",
    ),
    (
        "a_large_constant_shared_by_functions",
        "local kept, text = {}, ('f = function() return \"%s\" end '):format(('n'):rep(1e4))
        local source = text:rep(20) .. 'return f'
        for i = 1, 1000 do local make = load(source, '=') kept[i] = make and make() end",
    ),
    ("patterns", "for i = 1, 2000 do ('x'):find(('[%a_]?'):rep(50) .. i) end"),
    (
        "suspended_searches",
        "local kept, pattern = {}, ('[%a_]'):rep(2000)
        for i = 1, 2000 do kept[i] = ('x'):gmatch(pattern .. i) kept[i]() end",
    ),
    (
        "nested_substitutions",
        "local text = ('x'):rep(2e5) .. 'yz' local function f() return text:gsub('[yz]', function(c) return c == 'z' and f() or c end) end pcall(f)",
    ),
    (
        "a_reader_that_never_ends",
        "local piece = (' '):rep(1e4) assert(not load(function() return piece end))",
    ),
    (
        "each_size_of_block_in_turn",
        "local kept = {}
        for size = 48, 480, 32 do
          local strings = {}
          for i = 1, 1e6 // (size + 48) do strings[i] = ('x'):rep(size) end
          strings = nil collectgarbage()
        end",
    ),
    ("sleeping_tasks", "local task = require 'ciranda.task' while true do task.spawn(task.sleep, 1e6) end"),
    (
        "lost_errors",
        "local task, message = require 'ciranda.task', ('x'):rep(2e5)
        local kept = {} for i = 1, 200 do kept[i] = task.spawn(error, message, 0) task.sleep(0) end",
    ),
    (
        "a_channel_that_nobody_reads",
        "local channel = require('ciranda.task').channel(1 << 30) while true do channel:send(1) end",
    ),
];
