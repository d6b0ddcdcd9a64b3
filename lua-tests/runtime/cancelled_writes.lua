-- Once a task has ended, its write has either ended too or never starts.

local fs, process, task = require "ciranda.fs", require "ciranda.process", require "ciranda.task"

local path, large, corrupt = os.tmpname(), ("x"):rep(4 << 20), 0
for round = 1, 20 do
  task.timeout(round % 4 * 0.0005, fs.write, path, large)
  assert(fs.write(path, "new"))
  task.sleep(0.005)
  if fs.read(path) ~= "new" then corrupt = corrupt + 1 end
end
for round = 1, 100 do
  task.timeout(round % 4 * 0.0002, function()
    local file <close> = assert(fs.open(path, "a"))
    file:write(large)
  end)
  assert(io.open(path, "w")):close()
  task.sleep(0.001)
  if fs.stat(path).size > 0 then corrupt = corrupt + 1 end
end
os.remove(path)
print("corrupt files", corrupt)

-- The first write fills the pipes, so nothing of the second has gone when it is cancelled.
local cat <close> = assert(process.spawn { "cat" })
local first = task.spawn(cat.stdin.write, cat.stdin, large)
task.yield()
print("second", task.timeout(0.01, cat.stdin.write, cat.stdin, "second"))
first:cancel()
task.spawn(function() cat.stdin:write("third"):shutdown() end)
local echoed = cat.stdout:read("a")
print("echoed", #echoed - #large, echoed:sub(-6))
