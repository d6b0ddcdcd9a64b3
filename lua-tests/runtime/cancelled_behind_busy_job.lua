-- A job that waits can be cancelled while another job keeps its worker busy.

local task, worker = require "ciranda.task", require "ciranda.worker"

local news = task.channel(math.huge)
local waiting = worker.spawn(function()
  local task = require "ciranda.task"
  local _ <close> = setmetatable({}, { __close = function()
    task.sleep(0.001)
    news:send "cleaned up"
  end })
  news:send "waiting"
  task.sleep(1000)
end)
print(news:recv())

local busy = {}
for i = 1, worker.count do
  busy[i] = worker.spawn(function()
    news:send "busy"
    while true do end
  end)
  news:recv()
end
waiting:cancel()
print(pcall(waiting.await, waiting))
print(news:recv())
for _, job in ipairs(busy) do job:cancel() end
