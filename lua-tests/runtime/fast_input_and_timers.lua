-- A task whose input never makes it wait still lets the others have their turns.

local process, task, worker = require "ciranda.process", require "ciranda.task", require "ciranda.worker"

-- The most items that `next_item` gives between two turns of another task.
local function longest_turn(next_item)
  local count, longest = 0, 0
  local other <close> = task.spawn(function()
    while true do
      longest, count = math.max(longest, count), 0
      task.yield()
    end
  end)
  for _ = 1, 30000 do
    assert(next_item())
    count = count + 1
  end
  return math.max(longest, count)
end

local yes <close> = assert(process.spawn({ "yes" }, { stderr = "null" }))
yes.stdout:read()
task.sleep(0.05)
print("pipe", longest_turn(yes.stdout:lines()) < 5000)
print(task.timeout(0.02, function() for _ in yes.stdout:lines() do end end))

local full = task.channel(math.huge)
worker.spawn(function() for i = 1, 30000 do full:send(i) end end):await()
print("shared channel", longest_turn(function() return full:recv() end) < 5000)
