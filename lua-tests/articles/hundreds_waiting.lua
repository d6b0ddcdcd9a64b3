-- Five hundred tasks that each wait two seconds take two seconds, on one thread.
-- flags: --virtual-time

local task = require "ciranda.task"

local tasks = {}
for i = 1, 500 do
  tasks[i] = task.spawn(function()
    task.sleep(2)
    return i
  end)
end

local sum = 0
for _, value in ipairs(task.all(tasks)) do sum = sum + value end
print(#tasks .. " tasks gave " .. sum .. " after " .. task.now() .. " seconds")
