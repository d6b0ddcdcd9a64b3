-- Prints the microseconds of processor time for each of as many worker jobs as the argument says, all waiting at once.

local task, worker = require "ciranda.task", require "ciranda.worker"

local count = math.tointeger((...))
local ready, go, jobs = task.channel(math.huge), task.channel(), {}
for i = 1, count do
  jobs[i] = worker.spawn(function()
    ready:send(true)
    go:recv()
  end)
end
for _ = 1, count do ready:recv() end
go:close()
task.all(jobs)
print(os.clock() / count * 1e6)
