-- A wait works wherever Lua code runs, and the coroutines round it do not notice.
-- flags: --virtual-time

local task = require "ciranda.task"

local function slowly(...)
  task.sleep(1)
  return ...
end

for value in coroutine.wrap(function()
  for i = 1, 2 do coroutine.yield(slowly(i)) end
end) do
  print("generator", value, task.now())
end

local list = { 3, 1, 2 }
table.sort(list, function(a, b) return slowly(a < b) end)
print("comparator", table.concat(list, " "))
print("gsub", (("abc"):gsub(".", function(c) return slowly(c:upper()) end)))
print("__tostring", setmetatable({}, { __tostring = function() return slowly("text") end }))
print("xpcall", xpcall(slowly, print, "value"))

package.preload.slow_module = function() return slowly { ready = true } end
print("module", require("slow_module").ready)

local parked = coroutine.create(slowly)
local owner = task.spawn(coroutine.resume, parked, "done")
task.yield()
print("a parked coroutine", coroutine.status(parked), coroutine.resume(parked))
print("its owner", owner:await())
print("a task's root", task.spawn(function() return coroutine.isyieldable(), select(2, coroutine.running()) end):await())

setmetatable({}, { __gc = function() print("finaliser", pcall(task.sleep, 1)) end })
collectgarbage()
