-- As many tasks as the argument says, all asleep at once. Prints the peak bytes and the nanoseconds of each.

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

local status <close> = assert(io.open "/proc/self/status")
print(status:read("a"):match "VmHWM:%s*(%d+)" * 1024 / count, os.clock() / count * 1e9)
