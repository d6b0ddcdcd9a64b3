-- A task that waits on a timer, a socket, a file or a child process does not hold up the others.

local task = require "ciranda.task"
local net, fs, process = require "ciranda.net", require "ciranda.fs", require "ciranda.process"

local turns = 0
local bystander <close> = task.spawn(function()
  while true do
    turns = turns + 1
    task.yield()
  end
end)

local function wait_on(what, wait, ...)
  local before = turns
  local result = wait(...)
  print(string.format("%-8s gave %-6s others ran meanwhile: %s", what, result, turns > before))
end

wait_on("timer", function()
  task.sleep(0.01)
  return "a nap"
end)

local listener <close> = assert(net.listen("127.0.0.1", 0))
local client <close> = assert(net.connect(listener:address()))
local server <close> = assert(listener:accept())
task.spawn(function()
  task.sleep(0.01)
  server:write("news\n")
end)
wait_on("socket", client.read, client)

-- An ordinary file may be read before there is any need to wait. A named pipe cannot.
local path = os.tmpname()
os.remove(path)
assert(process.spawn { "mkfifo", path }:wait())
task.spawn(fs.write, path, "text")
wait_on("file", fs.read, path)
os.remove(path)

local child <close> = assert(process.spawn { "cat" })
task.spawn(function() child.stdin:close() end)
wait_on("process", child.wait, child)
