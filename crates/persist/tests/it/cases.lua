-- Each case stops something half-way, and returns a function that finishes it and checks the result.
-- That function is what is saved, so a golden save carries its own check.

local task, coro = require "ciranda.task", require "ciranda.coro"
local yield, wrap = coroutine.yield, coroutine.wrap
local cases = {}

local function same(expected, ...)
  local seen = table.pack(...)
  for i = 1, seen.n do seen[i] = tostring(seen[i]) end
  seen = table.concat(seen, " ")
  if seen ~= expected then error(("expected %q, got %q"):format(expected, seen), 2) end
end

-- A coroutine that is stopped at its first yield. Each yield then returns `answer`.
local function in_coroutine(expected, answer, body, ...)
  local co = coroutine.create(body)
  assert(coroutine.resume(co, ...))
  assert(coroutine.status(co) == "suspended")
  return function()
    local results
    repeat results = table.pack(coroutine.resume(co, answer)) until coroutine.status(co) == "dead"
    same("true " .. expected, table.unpack(results, 1, results.n))
  end
end

-- A task that is stopped at its first wait.
local function in_task(expected, body)
  local t = task.spawn(body)
  task.yield()
  assert(t:status() == "pending")
  return function() same(expected, t:await()) end
end

local function pause(...)
  task.sleep(1)
  return ...
end

local function closer(log, name, action)
  return setmetatable({}, { __close = function(_, problem)
    log[#log + 1] = name .. ":" .. tostring(problem) .. (action and action() or "")
  end })
end

function cases.data()
  local class = { __index = function(_, key) return key .. "!" end }
  local t = { 1, nil, 3, z = -0.0, a = 1 / 3, m = 2.5, [true] = math.mininteger, [1.5] = "\0\255", [100] = 1e300 }
  t.self, t[t] = t, setmetatable({ x = 1, y = 200 }, class)
  return function()
    local keys = {}
    for key in pairs(t) do keys[#keys + 1] = key == t and "t" or tostring(key) end
    same("1 3 z a m true 1.5 100 t self", table.unpack(keys))
    same("3 -0.0 true 2.5 true 1e+300", #t, t.z, t.a == 1 / 3, t.m, t[true] == math.mininteger, t[100])
    same("true true 200 k!", t.self == t, t[1.5] == "\0\255", t[t].y, t[t].k)
  end
end

function cases.weak_tables()
  local key, value = {}, {}
  local by_key = setmetatable({ [key] = { "kept" }, [{}] = io.stdout }, { __mode = "k" })
  local by_value = setmetatable({ value, named = value, text = "s" }, { __mode = "v" })
  return function()
    same("kept true true", by_key[key][1], by_value[1] == value, by_value.named == value)
    key, value = nil, nil
    collectgarbage()
    same("nil nil s", next(by_key), by_value.named, by_value.text)
  end
end

function cases.shared_upvalues()
  local count, peek = 0
  local function add() count = count + 1 end
  local step = wrap(function()
    local own = 10
    peek = function() own = own + 1 return own end
    while true do yield(own + count) end
  end)
  step()
  return function()
    add()
    same("11 12 12 13", peek(), step(), peek(), step())
  end
end

function cases.fresh_and_dead()
  local log = {}
  local fresh, done = coroutine.create(string.rep), coroutine.create(function() end)
  local failed = coroutine.create(function()
    local _ <close> = closer(log, "a")
    error("boom", 0)
  end)
  coroutine.resume(done)
  coroutine.resume(failed)
  return function()
    same("xx dead dead", select(2, coroutine.resume(fresh, "x", 2)),
      coroutine.status(done), coroutine.status(failed))
    assert(debug.traceback(failed):find "cases.lua:%d+: in function")
    same("false boom", coroutine.close(failed))
    same("a:boom", log[1])
  end
end

function cases.varargs_and_tail_calls()
  local function inner(first, ...) return first, yield(), select("#", ...), ... end
  return in_coroutine("1 r 3 2 nil 4", "r", function(...) return inner(...) end, 1, 2, nil, 4)
end

function cases.open_results()
  return in_coroutine("3 r", "r", function()
    local list = { 1, 2, yield() }
    return #list, (function() return yield() end)()
  end)
end

function cases.protected_calls()
  return in_coroutine("true false handled r", "r", function()
    return pcall(xpcall, function() error(yield(), 0) end, function(problem) return "handled " .. problem end)
  end)
end

function cases.loops()
  return in_coroutine("1 1.5 ax bx 1 2 one two nil", nil, function()
    local seen, t = {}, { a = "x", b = "x" }
    for i = 1, 1 do
      for f = 1.5, 2 do
        for word in ("one two"):gmatch "%a+" do
          for index in ipairs { 1, 2 } do
            for key, value in pairs(t) do
              t[key] = nil
              yield()
              seen[#seen + 1] = key .. value
            end
            if word == "one" then seen[#seen + 1] = index end
          end
          seen[word] = word
        end
        seen.i, seen.f = i, f
      end
    end
    return seen.i, seen.f, table.concat(seen, " "), seen.one, seen.two, next(t)
  end)
end

function cases.iterator_call()
  return in_coroutine("7", 7, function() for value in yield do return value end end)
end

for name, event in pairs {
  index = { "r", function(o) return o.key end },
  method = { "false", function(o) return (pcall(function() o:method() end)) end },
  newindex = { "nil", function(o) o.key = 1 return rawget(o, "key") end },
  add = { "r", function(o) return o + 1 end },
  len = { "r", function(o) return #o end },
  lt = { "true false", function(o) return o < o, o <= o end },
  le = { "false", function(o) return o <= o end },
  concat = { "ar", function(o) return "a" .. o .. "b" .. "c" end },
  call = { "r", function(o) return o() end },
  pairs = { "r", function(o) return (pairs(o)) end },
} do
  local key = name == "method" and "__index" or name == "le" and "__lt" or "__" .. name
  cases["metamethod_" .. name] = function()
    return in_coroutine(event[1], "r", event[2], setmetatable({}, { [key] = function() return yield() end }))
  end
end

function cases.close_pending()
  local log = {}
  local co = coroutine.create(function()
    local _ <close> = closer(log, "a")
    for _ in function() return 1 end, nil, nil, closer(log, "b") do yield() end
  end)
  coroutine.resume(co)
  return function() same("true b:nil a:nil", coroutine.close(co), table.concat(log, " ")) end
end

function cases.close_on_return()
  local log = {}
  return in_coroutine("a:nilr 1 2", "r", function()
    local a, b = (function(...)
      local _ <close> = closer(log, "a", yield)
      return ...
    end)(1, 2)
    return log[1], a, b
  end)
end

function cases.close_on_error()
  local log = {}
  return in_coroutine("false boom b:boomr a:boom", "r", function()
    local ok, problem = pcall(function()
      local _ <close> = closer(log, "a")
      local _ <close> = closer(log, "b", yield)
      error("boom", 0)
    end)
    return ok, problem, table.concat(log, " ")
  end)
end

function cases.symmetric()
  local ping
  ping = coro.create(function(n)
    wrap(function() coro.transfer(coro.main, n + coro.transfer(coro.main)) end)()
  end)
  coro.transfer(ping, 40)
  local fresh = coro.create(function(word) coro.transfer(coro.main, word) end)
  return function() same("42 hi", coro.transfer(ping, 2), coro.transfer(fresh, "hi")) end
end

local function proxy(list)
  return setmetatable({}, {
    __index = function(_, key) return pause(list[key]) end,
    __newindex = function(_, key, value) list[key] = pause(value) end,
    __len = function() return #list end,
  })
end
local function shown(text) return setmetatable({}, { __tostring = function() return pause(text) end }) end
local function ranked(n) return setmetatable({ n }, { __lt = function(a, b) return pause(a[1] < b[1]) end }) end

for name, case in pairs {
  gsub = { "<a> <b> 2", function() return ("a b"):gsub("%a", function(c) return pause("<" .. c .. ">") end) end },
  sort = { "1 2 3 4 5", function()
    local list = { 3, 5, 1, 4, 2 }
    table.sort(list, function(a, b) return pause(a < b) end)
    return table.unpack(list)
  end },
  concat = { "a,b", function() return table.concat(proxy { "a", "b" }, ",") end },
  unpack = { "a b", function() return table.unpack(proxy { "a", "b" }) end },
  insert = { "c a b", function() local t = { "a", "b" } table.insert(proxy(t), 1, "c") return table.unpack(t) end },
  remove = { "a b", function() local t = { "a", "b" } return table.remove(proxy(t), 1), table.unpack(t) end },
  move = { "a b", function() return table.unpack(table.move(proxy { "a", "b" }, 1, 2, 1, {})) end },
  ipairs = { "a", function() for _, item in ipairs(proxy { "a" }) do return item end end },
  format = { "1 x 2", function() return ("%d %s %d"):format(1, shown "x", 2) end },
  tostring = { "x", function() return tostring(shown "x") end },
  print = { "", function() print(shown "") end },
  max = { "3", function() return math.max(ranked(1), ranked(3), ranked(2))[1] end },
  time = { "true", function()
    local date = { year = 2000, month = 1, day = 1 }
    return os.time(proxy(date)) == os.time(date)
  end },
  string_add = { "r", function() return "1" + setmetatable({}, { __add = function() return pause "r" end }) end },
  load = { "42", function()
    local pieces, count = { "return ", "42" }, 0
    return load(function()
      count = count + 1
      return count == 2 and pause(pieces[2]) or pieces[count]
    end)()
  end },
  require = { "slow :preload:", function()
    package.preload.slow = function(name) return pause(name) end
    return require "slow"
  end },
  message_handler = { "false late", function() return xpcall(function() return nil + 1 end, function() return pause "late" end) end },
  nested_coroutines = { "true 1", function()
    return coroutine.resume(coroutine.create(wrap(function() return pause(1) end)))
  end },
  coroutine_close = { "true a:nil!", function()
    local log = {}
    local co = coroutine.create(function()
      local _ <close> = closer(log, "a", function() return pause "!" end)
      yield()
    end)
    coroutine.resume(co)
    return coroutine.close(co), log[1]
  end },
  transferred = { "1", function() return coro.transfer(coro.create(function() coro.transfer(coro.main, pause(1)) end)) end },
  groups = { "a b fast nil", function()
    local all = task.all { function() return pause "a" end, function()
      return task.race { function() task.sleep(9) end, function() return pause "fast" end }
    end, function() return task.timeout(0.5, pause, "late") end }
    return all[1], "b", all[2], all[3]
  end },
} do
  cases["waiting_in_" .. name] = function()
    local finish = in_task(case[1], case[2])
    for _ = 1, 3 do task.yield() end
    return finish
  end
end

function cases.tasks_in_each_state()
  local lazy, done = task.lazy(function(n) return n end, 1), task.spawn(function() return 2, nil, 3 end)
  local failed, thrown = task.spawn(error, "boom"), task.spawn(error, { "table" })
  local cancelled = task.spawn(task.sleep, math.huge)
  pcall(failed.await, failed)
  pcall(thrown.await, thrown)
  cancelled:cancel()
  task.yield()
  local ready = task.spawn(function() return 4 end)
  return function()
    same("lazy cancelled 1 4 2 nil 3", lazy:status(), cancelled:status(), lazy:await(), ready:await(), done:await())
    same("table false boom", select(2, pcall(thrown.await, thrown))[1], pcall(failed.await, failed))
  end
end

function cases.sleepers()
  local log, tasks = {}, {}
  for i, seconds in ipairs { 5, 3, 5, 3 } do
    tasks[i] = task.spawn(function()
      task.sleep(seconds)
      log[#log + 1] = i
    end)
  end
  task.sleep(2)
  return function()
    local start = task.now()
    tasks[3]:await()
    same("3.0 2 4 1 3", task.now() - start, table.unpack(log))
  end
end

function cases.channel_queues()
  local empty, full, log = task.channel(), task.channel(1), {}
  full:send "first"
  for i = 1, 3 do
    task.spawn(function()
      local value = i == 2 and select(2, task.select { empty, timeout = 60 }) or empty:recv()
      log[#log + 1] = i .. value
    end)
    task.spawn(function() full:send(i) end)
  end
  task.yield()
  return function()
    same("1", task.select { { empty, "a" }, timeout = 0 })
    empty:send "b"
    empty:send "c"
    same("1 first 1 2 3", #full, full:recv(), full:recv(), full:recv(), full:recv())
    task.yield()
    same("1a 2b 3c", table.unpack(log))
  end
end

function cases.select_timeout()
  return in_task("nil timeout", function() return task.select { task.channel(), timeout = 2 } end)
end

function cases.mutex_queue()
  local mutex, log = task.mutex(), {}
  for i = 1, 3 do
    task.spawn(function()
      local _ <close> = mutex:lock()
      log[#log + 1] = pause(i)
    end)
  end
  task.yield()
  return function()
    same("true", mutex:is_locked())
    local _ <close> = mutex:lock()
    same("1 2 3", table.unpack(log))
  end
end

function cases.awaiters()
  local slow, log, awaiters = task.spawn(pause, "x"), {}, {}
  for i = 1, 3 do
    table.insert(awaiters, 1, task.spawn(function()
      local value = slow:await()
      log[#log + 1] = i .. value
    end))
  end
  task.yield()
  return function() same("1x 2x 3x", awaiters[1]:await() or table.concat(log, " ")) end
end

function cases.cancelling()
  local log = {}
  local function body(name)
    local _ <close> = closer(log, name)
    wrap(function()
      local _ <close> = setmetatable({}, { __close = function() pause() end })
      task.sleep(60)
    end)()
  end
  local cleaning, asked = task.spawn(body, "a"), task.spawn(body, "b")
  task.yield()
  cleaning:cancel()
  task.yield()
  asked:cancel()
  return function()
    task.sleep(2)
    same("cancelled cancelled a:task was cancelled b:task was cancelled", cleaning:status(), asked:status(), table.unpack(log))
  end
end

return cases
