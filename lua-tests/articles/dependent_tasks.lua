-- Task 2 needs the value of task 1. In a launched task that is straight-line code.
-- flags: --virtual-time

local task = require "ciranda.task"

local function task1()
  task.sleep(2)
  print("this is task1")
  return "ok"
end

local function task2(value)
  task.sleep(2)
  print("this is task2 ret:" .. value)
end

task.spawn(function()
  task2(task1())
  print("finished at", task.now())
end)
print("the launcher goes on at", task.now())
