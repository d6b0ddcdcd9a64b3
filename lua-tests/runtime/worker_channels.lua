-- Channels reach between workers, and a job can be cancelled anywhere.

local task, worker = require "ciranda.task", require "ciranda.worker"

-- More stages than workers, all waiting on each other. The first channel is filled beforehand.
local stages, source = worker.count + 2, task.channel(math.huge)
for n = 1, 50 do source:send { n = n } end
source:close()
local last = source
for _ = 1, stages do
  local input, output = last, task.channel()
  worker.spawn(function()
    local _ <close> = output
    for item in input.recv, input do output:send { n = item.n + 1 } end
  end)
  last = output
end
local count = 0
for item in last.recv, last do
  count = count + 1
  assert(item.n == count + stages)
end
print("through the pipeline", count)
print(pcall(function()
  local channel = task.channel(1)
  worker.spawn(type, channel):await()
  channel:send((coroutine.running()))
end))

-- A receiver that was already waiting, and a channel sent over a channel.
local requests = task.channel()
local server = task.spawn(function() requests:recv():send("answer") end)
task.yield()
print("reply channel", worker.spawn(function()
  local reply = task.channel()
  requests:send(reply)
  return reply:recv()
end):await())
server:await()

local events = task.channel(2)
local endless = worker.spawn(function()
  local _ <close> = setmetatable({}, { __close = function() events:send("cleaned up") end })
  events:send("started")
  while true do end
end)
print(events:recv())
endless:cancel()
print(pcall(endless.await, endless))
print(events:recv())

local stuck = worker.spawn(function() task.channel():recv() end)
print("deadlocked job", (select(2, pcall(stuck.await, stuck)):match("^deadlock")))

-- Neither a task that outlives its job, nor a job that is slow to answer, is a deadlock.
local news = task.channel()
worker.spawn(function()
  task.spawn(function()
    task.sleep(0.2)
    news:send("late")
  end)
end):await()
print(news:recv())
local slow <close> = worker.spawn(function()
  for word in news.recv, news do
    local start = task.now()
    repeat until task.now() > start + 0.2
    events:send(word)
  end
end)
news:send("slow")
print(events:recv())
