-- A coroutine goes to a worker, takes some steps there, and comes back.
local worker = require "ciranda.worker"

local squares = coroutine.wrap(function()
  local total = 0
  local _ <close> = setmetatable({}, { __close = function() print("closed at", total) end })
  for digit in ("1 2 3 4"):gmatch "%d" do
    total = total + digit ^ 2
    pcall(coroutine.yield, total)
  end
end)
print(squares())

local moved, total = worker.spawn(function(step)
  step()
  return step, step()
end, squares):await()
print(total, moved())
moved()
print("the original is where it was", squares())
