-- A coroutine that overflows its stack gets an error, and the others go on.
-- heavy: fills a whole stack

package.path = arg[0]:match("^(.-)[^/\\]*$") .. "?.lua;" .. package.path
local scheduler = require "round_robin"

local function count(name)
  for turn = 1, 3 do
    print(name .. " takes turn " .. turn)
    scheduler.yield()
  end
end

local function descend() return 1 + descend() end

scheduler.spawn("first", count)
scheduler.spawn("runaway", function(name)
  print(name .. " is about to recurse for ever")
  scheduler.yield()
  descend()
end)
scheduler.spawn("last", count)
scheduler.run()
print("all finished")
