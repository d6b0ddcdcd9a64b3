-- ciranda only: it uses ciranda.coro and ciranda.task
-- Coroutines, closing, finalisers and tasks in random order, also at the limit on nesting, never harm the VM.
-- Each round draws only a few kinds of action, so that the rare sequences of them come up. An argument sets the rounds.
local coro, task = require "ciranda.coro", require "ciranda.task"
local ROUNDS, ACTIONS_PER_ROUND = tonumber((...)) or 60, 200
local random = math.random
local pool, actions, left, tasks

local function one_of(list) return list[random(#list)] end
local function pick() return pool[random(3)] end
local function keep(value) pool[random(3)] = value return value end
local function spawn(body) tasks[#tasks + 1] = task.spawn(body) return tasks[#tasks] end

local function act(...)
  local result
  for _ = 1, random(4) do
    left = left - 1
    if left < 0 then break end
    result = one_of(actions)(...)
  end
  return result, ...
end
local function try(...) return pcall(act, ...) end

--- Acts in each of the deepest `levels` that a `pcall` can reach.
local function act_at_the_limit(levels)
  local function descend()
    pcall(descend)
    levels = levels - 1
    if levels >= 0 then try() end
  end
  descend()
end

local class = { __close = act, __index = act, __concat = act, __lt = act, __call = act }
local function object() return setmetatable({}, class) end
local function yield(...) if coroutine.isyieldable() then return coroutine.yield(...) end end
local function yield_with_a_variable_to_close() local _ <close> = object() yield() return act() end
local function recurse(depth) if depth == 0 then return act() end return (recurse(depth - 1)) end

local ALL_ACTIONS = {
  try,
  yield,
  yield_with_a_variable_to_close,
  function() keep(coroutine.create(one_of { act, pcall, error, coroutine.yield, coroutine.close, coro.transfer })) end,
  function() keep(coroutine.running()) end,
  function() coroutine.resume(keep(coroutine.create(yield_with_a_variable_to_close))) end,
  function(...) return coroutine.resume(keep(coroutine.create(act)), ...) end,
  function(...) return keep(coroutine.wrap(act))(...) end,
  function(...) return pcall(coroutine.resume, pick(), pick(), ...) end,
  function(...) return pcall(pick(), ...) end,
  function() return coroutine.close(pick()) end,
  function(...) return coro.transfer(keep(coro.create(act)), ...) end,
  function(...) return pcall(coro.transfer, one_of { pick() or coro.main, coro.main }, ...) end,
  function() keep(spawn(try)) end,
  function() pick():cancel() end,
  function() return pcall(task.yield) end,
  function() error(one_of { "text", {} }) end,
  function() return xpcall(one_of { act, error }, act) end,
  function() act_at_the_limit(random(6)) end,
  function() return recurse(random(60)) end,
  function() return act(table.unpack({}, 1, random(300))) end,
  function() local shared = {} keep(function() shared = { shared } end) act() end,
  function() setmetatable({}, { __gc = act }) end,
  function() collectgarbage(one_of { "step", "collect" }) end,
  function() return object().field, "a" .. object() .. "b", object() <= object(), object()() end,
  function() return string.gsub("ab", ".", act), table.sort({ 1, 2, 3 }, act), load(act) end,
  function() for _ in one_of { act, coroutine.wrap(act) }, nil, nil, object() do if random(2) == 1 then break end end end,
}

for round = 1, ROUNDS do
  math.randomseed(round)
  pool, actions, left, tasks = {}, {}, ACTIONS_PER_ROUND, {}
  for i = 1, random(4, 12) do actions[i] = one_of(ALL_ACTIONS) end
  spawn(function() while left > 0 do left = left - 1 try() end end)
  while left > 0 do left = left - 1 task.yield() end
  for _, spawned in ipairs(tasks) do pcall(spawned.await, spawned) end
  collectgarbage()
end
print(coroutine.resume(coroutine.create(function() return "still working" end)))
