-- As many tasks as the argument says, all asleep at once.

local task = require "ciranda.task"

local count, asleep, awake = math.tointeger((...)), 0, 0

local function sleeper(seconds)
  asleep = asleep + 1
  task.sleep(seconds)
  assert(asleep == count)
  awake = awake + 1
end

for i = 1, count do task.spawn(sleeper, 1 + i * 7919 % 1000 / 1000) end
task.sleep(3)
assert(awake == count)
