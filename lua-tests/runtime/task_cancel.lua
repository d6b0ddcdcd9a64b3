-- Cancelling closes a task's whole chain, and nothing can catch it.
-- flags: --virtual-time

local task = require "ciranda.task"

local function on_close(f) return setmetatable({}, { __close = f }) end

local deep = task.spawn(function()
  local _ <close> = on_close(function(_, reason) print("outer closed", reason) end)
  pcall(coroutine.wrap(function()
    local _ <close> = on_close(function()
      task.sleep(1)
      print("inner closed after a wait", task.now())
    end)
    task.sleep(math.huge)
  end))
  print("never")
end)
task.yield()
print("cancel", deep:cancel())
task.yield()
print("cancel during the cleanup", deep:cancel())
print(pcall(deep.await, deep))
print("afterwards", deep:status(), deep:cancel())

local unstarted, lazy = task.spawn(print, "never"), task.lazy(print, "never")
unstarted:cancel()
lazy:cancel()
task.yield()
print("before the start", unstarted:status(), lazy:status())

local itself
itself = task.spawn(function()
  itself:cancel()
  print("never")
end)
print("itself", pcall(itself.await, itself))

local sleeper
do
  local scoped <close> = task.spawn(task.sleep, 1000)
  sleeper = scoped
  task.yield()
end
task.yield()
print("<close>", sleeper:status())

local target = task.spawn(task.sleep, 1)
local awaiter = task.spawn(target.await, target)
task.yield()
awaiter:cancel()
target:await()
print("the awaited task goes on", awaiter:status(), target:status(), task.now())
