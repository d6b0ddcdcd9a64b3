-- A lazy task starts when it is first awaited, and runs once.
-- flags: --virtual-time

local task = require "ciranda.task"

local answer = task.lazy(function()
  print("started at", task.now())
  task.sleep(2)
  return 42
end)

task.sleep(5)
print("status at", task.now(), answer:status())
print("first await", answer:await(), task.now())
print("second await", answer:await(), task.now())
