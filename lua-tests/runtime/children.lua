-- Signals for child processes, and what closing one gives back.

local command, process = require "command", require "ciranda.process"

for _, signal in ipairs { "TERM", "SIGHUP", 15, "KILL", false } do
  local child <close> = assert(process.spawn { "sleep", "60" })
  assert(child:kill(signal or nil))
  print(signal, child:wait())
end

local closed
do
  local child <close> = assert(process.spawn { "sleep", "60" })
  print(pcall(child.kill, child, "STOPPED"))
  closed = child
end
print("still there", os.execute("kill -0 " .. closed.pid .. " 2> /dev/null") or false)
print("afterwards", closed:kill(), closed:wait())

local program = [[
  collectgarbage "stop"
  for _ = 1, 150 do local _ <close> = assert(require("ciranda.process").spawn { "cat" }) end
  print "descriptors come back"
]]
command.show_program { "sh", "-c", 'ulimit -n 64 && exec "$0" -e "$1"', command.path, program }

-- With no descriptor left, the end of a child comes as a signal, which wakes only one of its waiters.
program = [[
  local process, task, held = require "ciranda.process", require "ciranda.task", {}
  process.spawn { "true" }:wait()
  collectgarbage()
  repeat local file = io.open "/dev/null" held[#held + 1] = file until not file
  for _ = 1, 30 do
    local child = assert(process.spawn({ "sleep", "0.002" }, { stdin = "inherit", stdout = "inherit" }))
    local waiter = task.spawn(child.wait, child)
    repeat until task.timeout(0, child.wait, child)
    assert(task.timeout(30, waiter.await, waiter))
  end
  print "every waiter wakes"
]]
command.show_program { "sh", "-c", 'ulimit -n 64 && exec "$0" -e "$1"', command.path, program }

program = [[
  local process, task = require "ciranda.process", require "ciranda.task"
  local pid = process.spawn({ "sleep", "0.2" }, { stdin = "null", stdout = "null" }).pid
  task.sleep(0.05)
  collectgarbage() collectgarbage()
  for _ = 1, 600 do
    local entry <close> = io.open("/proc/" .. pid .. "/stat")
    if not entry then return print "a collected child is reaped" end
    task.sleep(0.05)
  end
]]
command.show { "-e", program }
