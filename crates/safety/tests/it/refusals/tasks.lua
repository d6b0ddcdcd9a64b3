local task = require "ciranda.task"
local channel = task.channel(8)
for i = 1, 3 do channel:send("item " .. i) end
local reader = task.spawn(function()
  local items = {}
  for i = 1, 3 do
    task.sleep(1)
    items[i] = channel:recv()
  end
  return table.concat(items, ",")
end)
local sleeper = task.spawn(task.sleep, 100)
local items = reader:await()
sleeper:cancel()
return items
