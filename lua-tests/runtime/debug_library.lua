-- The debug library cannot change what the runtime's objects and waiting functions rely on.

local task = require "ciranda.task"

local channel = task.channel(2)
channel:send("kept")
local finished = task.spawn(math.abs, -1)
finished:await()
for _, object in ipairs { channel, finished } do
  for slot = 1, 2 do print(debug.getuservalue(object, slot), debug.setuservalue(object, 0, slot)) end
end
print(channel:recv(), finished:await())

-- Overwrites each value that `debug` shows of a function while it waits.
local function disturb(wait, ...)
  local thread = coroutine.create(wait)
  local owner = task.spawn(coroutine.resume, thread, ...)
  task.yield()
  local n = 1
  while debug.setlocal(thread, 0, n, task.channel()) do n = n + 1 end
  return owner
end

local meeting = task.channel()
local receiver = disturb(meeting.recv, meeting)
meeting:send("first")
print("recv", receiver:await())

local sender = disturb(meeting.send, meeting, "second")
print("send", meeting:recv(), sender:await())

local chooser = disturb(task.select, { meeting })
meeting:send("third")
print("select", chooser:await())

local awaited = task.spawn(meeting.recv, meeting)
local awaiter = disturb(awaited.await, awaited)
meeting:send("fourth")
print("await", awaiter:await())
