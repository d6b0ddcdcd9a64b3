-- Each writer of a stream is told what became of its own bytes.

local fs, process, task = require "ciranda.fs", require "ciranda.process", require "ciranda.task"

local function pause() os.execute "sleep 0.05" end

local full <close> = assert(fs.open("/dev/full", "w"))
local first = task.spawn(full.write, full, "a")
task.yield()
pause()
print(full:write "b")
print(first:await())
print(full:shutdown())

-- The reader goes between two writes, before the first writer has heard of its success.
local folder <close> = assert(fs.tempdir())
local fifo = folder.path .. "/fifo"
assert(process.spawn { "mkfifo", fifo }:wait())
local opening = task.spawn(fs.open, fifo)
local pipe <close> = assert(fs.open(fifo, "w"))
local reader = opening:await()
first = task.spawn(pipe.write, pipe, "a")
task.yield()
pause()
reader:close()
print(pipe:write "b")
print(first:await() == pipe)
