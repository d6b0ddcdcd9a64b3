-- Once a task has ended, its read or write of a FIFO has ended too.

local fs, process, task = require "ciranda.fs", require "ciranda.process", require "ciranda.task"

local folder <close> = assert(fs.tempdir())
local fifo = folder.path .. "/fifo"
assert(process.spawn { "mkfifo", fifo }:wait())

local function pass(text)
  local reader = task.spawn(fs.read, fifo)
  assert(fs.write(fifo, text))
  return reader:await()
end

print("no reader", task.timeout(0.02, fs.write, fifo, "stale"))
print(pass "first")

print("no writer", task.timeout(0.02, fs.read, fifo))
local writer = task.spawn(fs.write, fifo, "second")
task.sleep(0.05)
print(writer:status(), fs.read(fifo))

-- The pipe fills. What it holds when the writer has ended is all that ever comes.
writer = task.spawn(fs.write, fifo, ("x"):rep(1 << 20))
local stream <close> = assert(fs.open(fifo))
assert(stream:read(1))
writer:cancel()
print("full", pcall(writer.await, writer))
print(stream:read("a"):find "^x*$" ~= nil)
stream:close()

-- Nothing is left of an open that was cancelled, so the other end still has to wait.
for _, modes in ipairs { { "r", "w" }, { "w", "r" } } do
  print("open", task.timeout(0.02, fs.open, fifo, modes[1]))
  print("other end", task.timeout(0.05, fs.open, fifo, modes[2]))
end

-- A child that is given the stream waits for its bytes.
local opening = task.spawn(fs.open, fifo, "w")
local input <close> = assert(fs.open(fifo))
local cat <close> = assert(process.spawn({ "cat" }, { stdin = input }))
task.sleep(0.05)
assert(opening:await():write "slow"):close()
print(cat.stdout:read "a")
