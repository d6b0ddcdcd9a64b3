-- Spawning, awaiting, order and timers.
-- flags: --virtual-time

local task = require "ciranda.task"

local order = {}
for _, name in ipairs { "a", "b", "c" } do
  task.spawn(function()
    for turn = 1, 2 do
      order[#order + 1] = name .. turn
      task.yield()
    end
  end)
end
assert(#order == 0)
task.sleep(1)
print("first in, first out", table.concat(order, " "))

local several = task.spawn(function(...) return ... end, 1, nil, 3, nil)
print("results", several:status(), several:await())
print("again", several:status(), several:await())
print("none", select("#", task.spawn(function() end):await()))
print("one nil", select("#", task.spawn(function() return nil end):await()))

local problem = { code = 42 }
local failing = task.spawn(error, problem)
local _, raised = pcall(failing.await, failing)
print("error value", raised == problem, failing:status(), failing:traceback():match("^stack traceback:") ~= nil)

local start = task.now()
order = {}
for i, seconds in ipairs { 0.3, 0.1, 0.2, 0.1, -1 } do
  task.spawn(function()
    task.sleep(seconds)
    order[#order + 1] = string.format("%d@%.1f", i, task.now() - start)
  end)
end
task.sleep(3600)
print("timers", table.concat(order, " "), task.now() - start)

local shared, got = task.spawn(function() task.sleep(1) return "value" end), {}
for i = 1, 3 do task.spawn(function() local value = shared:await() got[#got + 1] = i .. value end) end
task.sleep(2)
print("several awaiters", table.concat(got, " "))

local selfish
selfish = task.spawn(function() return selfish:await() end)
print(pcall(selfish.await, selfish))

local unused = setmetatable({ task.lazy(error, "never runs") }, { __mode = "v" })
collectgarbage()
print("an unused lazy task is collected", unused[1] == nil)

print(pcall(task.spawn, 42))
print(pcall(task.sleep, 0 / 0))
print(pcall(task.sleep, "soon"))
print(pcall(several.await, {}))
