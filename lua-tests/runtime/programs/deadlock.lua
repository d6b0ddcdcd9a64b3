-- module: run by exit_reports.lua. A deadlock is reported with the line at which each task waits.

local task = require "ciranda.task"

local channel, mutex = task.channel(), task.mutex()
local _ <close> = mutex:lock()
local receiver = task.spawn(function()
  coroutine.wrap(function()
    channel:recv()
  end)()
end)
task.spawn(function()
  mutex:lock()
end)
task.spawn(function()
  task.sleep(0.01)
end)
task.yield()
print(task.dump())
task.all { receiver }
