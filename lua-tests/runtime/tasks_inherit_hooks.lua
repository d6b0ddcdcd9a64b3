-- A task has the debug hook of whoever spawned it.

local task = require "ciranda.task"

local seen = {}
local function inner()
  return "inner"
end
local function outer()
  return task.lazy(inner):await()
end

debug.sethook(function(_, line) seen[line] = true end, "l")
local spawned = task.spawn(outer)
debug.sethook()
spawned:await()
print(seen[7], seen[10], seen[16])
