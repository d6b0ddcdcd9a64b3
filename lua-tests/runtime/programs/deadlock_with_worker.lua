-- module: forgets to close the channel that a worker reads.

local task, worker = require "ciranda.task", require "ciranda.worker"

local numbers = task.channel()
local sum = worker.spawn(function()
  local sum = 0
  for n in numbers.recv, numbers do sum = sum + n end
  return sum
end)
for n = 1, 3 do numbers:send(n) end
print(sum:await())
