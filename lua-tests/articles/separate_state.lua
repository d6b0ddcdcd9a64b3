-- Two coroutines that run the same function keep separate state.

package.path = arg[0]:match("^(.-)[^/\\]*$") .. "?.lua;" .. package.path
local scheduler = require "round_robin"

local function spell(word)
  local so_far = ""
  for letter in word:gmatch(".") do
    so_far = so_far .. letter
    print(word .. " has " .. so_far)
    scheduler.yield()
  end
end

scheduler.spawn("ring", spell)
scheduler.spawn("circle", spell)
scheduler.run()
print("all finished")
