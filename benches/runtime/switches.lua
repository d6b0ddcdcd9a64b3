-- Prints the nanoseconds of one yield, one channel message, and one task spawned and awaited.

local task = require "ciranda.task"

local COUNT = 2000000

local function time(...)
  local start = os.clock()
  task.all { ... }
  print((os.clock() - start) / COUNT * 1e9)
end

local function yielder() for _ = 1, COUNT // 2 do task.yield() end end
time(yielder, yielder)

local channel = task.channel()
time(
  function() for i = 1, COUNT do channel:send(i) end end,
  function() for i = 1, COUNT do assert(channel:recv() == i) end end
)

local function echo(value) return value end
time(function() for i = 1, COUNT do assert(task.spawn(echo, i):await() == i) end end)
