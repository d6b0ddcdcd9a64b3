-- A cancelled task ends where it waits, and cleans up on its way out.
-- flags: --virtual-time

local task = require "ciranda.task"

local job = task.spawn(function()
  local _ <close> = setmetatable({}, {
    __close = function(_, reason) print("cleaning up at", task.now(), reason) end,
  })
  for i = 1, math.huge do
    print("working", i)
    task.sleep(0.5)
  end
end)

task.sleep(1.25)
job:cancel()
print(pcall(job.await, job))
print(job:status())
