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
