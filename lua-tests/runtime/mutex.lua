-- A mutex guards data across waits, and a cancelled owner gives it up.
-- flags: --virtual-time

local task = require "ciranda.task"

local mutex, balance = task.mutex(), 0
task.scope(function(scope)
  for _ = 1, 5 do
    scope:spawn(function()
      local _ <close> = mutex:lock()
      local seen = balance
      task.sleep(1)
      balance = seen + 1
    end)
  end
end)
print(balance, task.now(), mutex:is_locked())

print(task.timeout(1, function()
  mutex:lock()
  task.sleep(10)
end))
print(mutex:is_locked())
