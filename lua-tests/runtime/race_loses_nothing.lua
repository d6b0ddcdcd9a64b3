-- The losers of a race are cancelled before they can run again.

local task = require "ciranda.task"

local a, b = task.channel(1), task.channel(1)
local function receiver(channel) return function() return channel:recv() end end

a:send("a")
b:send("b")
print("both ready", task.race { receiver(a), receiver(b) }, #a, #b)
b:recv()

task.spawn(function()
  task.yield()
  a:send("a")
  b:send("b")
end)
print("woken together", task.race { receiver(a), receiver(b) }, #a, #b)
b:recv()

-- However deep the groups are, and whatever comes between, a value is returned or still queued.
local WRAPPERS = {
  function(f) return f end,
  function(f) return function() return task.timeout(60, f) end end,
  function(f) return function() return task.race { f, function() task.sleep(60) end } end end,
  function(f) return function() return task.race { f, function() while true do task.yield() end end } end end,
  function(f) return function() return task.scope(f) end end,
  function(f) return function() return task.all { f } [1] end end,
}
local ENDINGS = {
  race = function(first, second) return task.race { first, second } end,
  timeout = function(first) return (task.timeout(0, first)) end,
  cancel = function(first, _, turns)
    local taken
    local taker = task.spawn(function() taken = first() end)
    for _ = 1, turns do task.yield() end
    taker:cancel()
    pcall(taker.await, taker)
    return taken
  end,
}
for _, name in ipairs { "race", "timeout", "cancel" } do
  local lost = 0
  for _, outer in ipairs(WRAPPERS) do
    for _, inner in ipairs(WRAPPERS) do
      for case = 0, 24 do
        local a, b = task.channel(1), task.channel(1)
        local sender = task.spawn(function()
          for _ = 1, case % 5 do task.yield() end
          a:send("a")
          b:send("b")
        end)
        local taken = ENDINGS[name](outer(inner(receiver(a))), inner(receiver(b)), case // 5)
        sender:await()
        lost = lost + 2 - #a - #b - (taken and 1 or 0)
      end
    end
  end
  print("lost in a nested " .. name, lost)
end
