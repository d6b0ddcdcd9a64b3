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
