-- Task 2 needs the value of task 1. With callbacks, each step nests inside the one before.
-- flags: --virtual-time

local task = require "ciranda.task"

local function after(seconds, callback)
  task.spawn(function()
    task.sleep(seconds)
    callback()
  end)
end

local function task1(done)
  after(2, function()
    print("this is task1")
    done("ok")
  end)
end

local function task2(value, done)
  after(2, function()
    print("this is task2 ret:" .. value)
    done()
  end)
end

task1(function(value)
  task2(value, function()
    print("finished at", task.now())
  end)
end)
print("the launcher goes on at", task.now())
