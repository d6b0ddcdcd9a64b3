-- Channels and select: order, back-pressure, closing and cancellation.
-- flags: --virtual-time

local task = require "ciranda.task"

local unbounded = task.channel(math.huge)
local sent, received = 0, 0
for round = 1, 40 do
  for _ = 1, round do
    sent = sent + 1
    unbounded:send(sent)
  end
  for _ = 1, round // 2 do
    received = received + 1
    assert(unbounded:recv() == received)
  end
end
print("queued", #unbounded, sent - received)

for capacity = 0, 2 do
  local channel, count = task.channel(capacity), 0
  local sender <close> = task.spawn(function()
    while true do
      channel:send(false)
      count = count + 1
    end
  end)
  task.sleep(1)
  print("capacity", capacity, "lets through", count, channel:recv())
end

local channel, got = task.channel(), {}
local receivers = {}
for i = 1, 4 do
  receivers[i] = task.spawn(function()
    local value, reason = channel:recv()
    got[#got + 1] = i .. "=" .. (value or reason)
  end)
end
task.yield()
channel:send("a")
receivers[1]:cancel() -- It was woken for "a", which must pass to the next in line.
channel:send("b")
task.sleep(1)
channel:close()
task.yield()
print("in order of arrival", table.concat(got, " "))
print("closed", channel:recv())
print(pcall(channel.send, channel, 1))

channel = task.channel(1)
channel:send("kept")
local blocked = task.spawn(channel.send, channel, "refused")
task.yield()
channel:close()
print("blocked sender", pcall(blocked.await, blocked))
print("drains first", channel:recv(), channel:recv())

local a, b = task.channel(1), task.channel(1)
print("timeout", task.select { a, b, timeout = 2 })
task.spawn(b.send, b, "from b")
print("receive", task.select { a, b })
print("send", task.select { b, { a, "to a" } }, a:recv())
a:close()
print("closed case", task.select { b, a })

local meeting = task.channel()
task.spawn(meeting.send, meeting, "waiting sender")
task.yield()
print("poll", task.select { meeting, timeout = 0 })
print("not with itself", pcall(task.select, { meeting, { meeting, 1 } }))

local weak = setmetatable({ {} }, { __mode = "v" })
b:send(weak[1])
b:recv()
collectgarbage()
print("a received value is let go", weak[1] == nil)

print(pcall(task.channel, -1))
print(pcall(task.channel, 1.5))
print(pcall(b.send, b, nil))
print(pcall(task.select, { b, "x" }))
print(pcall(task.select, { { b } }))
print(pcall(task.select, {}))
print(pcall(task.select, { b, timout = 1 }))
