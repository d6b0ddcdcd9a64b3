-- Signals as channels.

local command, process = require "command", require "ciranda.process"

local child <close> = assert(process.spawn { command.path, "-e", [[
  local process, task = require "ciranda.process", require "ciranda.task"
  io.stdout:setvbuf "no"
  local stop, reload = process.signal "TERM", process.signal "HUP"
  print "ready"
  print(stop:recv())
  print(task.select { stop, reload })
  stop:close()
  print "closed"
  task.sleep(1000)
]] })
for _, step in ipairs { { "ready", "TERM" }, { "TERM", "HUP" }, { "2\tHUP" }, { "closed", "TERM" } } do
  assert(child.stdout:read() == step[1])
  assert(not step[2] or child:kill(step[2]))
end
local _, how, number = child:wait()
assert(how == "signal" and number == 15)
assert(not pcall(process.signal, "KILL") and not pcall(process.signal))

-- One that was ignored, as under nohup, stays so.
if io.open "/proc/self/status" then
  local ignoring <close> = assert(process.spawn { "sh", "-c", 'trap "" HUP; exec "$0" -e "$1"', command.path, [[
    local process = require "ciranda.process"
    process.signal "HUP":close()
    local stop = process.signal "TERM"
    print "ready"
    io.flush()
    stop:recv()
  ]] })
  assert(ignoring.stdout:read() == "ready")
  assert(ignoring:kill "HUP" and ignoring:kill "TERM")
  assert(ignoring:wait())
end
print "ok"
