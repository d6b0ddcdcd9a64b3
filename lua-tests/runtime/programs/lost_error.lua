-- module: run by exit_reports.lua. An error that nobody awaits is printed, the others go on, and the exit status is 1.

local task = require "ciranda.task"

local function explode() error("nobody is listening") end

local awaited_late = task.spawn(error, "somebody is")
task.spawn(function()
  explode()
end)
task.sleep(0.01)
print(pcall(awaited_late.await, awaited_late))
