-- `process.stdin` and `io.stdin` share one buffer, and a read that times out takes nothing.

local command, process = require "command", require "ciranda.process"
local MODULES = 'process, task = require "ciranda.process", require "ciranda.task" '

command.show({ "-e", MODULES .. 'print(io.read(), process.stdin:read(), io.read("n"), process.stdin:read("a"))' }, "a\nb\n3 rest")

for _, reader in ipairs {
  "print(io.read())",
  "print(process.stdin:read())",
  'task.sleep(0.1) process.spawn({ "cat" }, { stdin = "inherit", stdout = "inherit" }):wait()',
} do
  local program = MODULES .. "print(task.timeout(0.01, process.stdin.read, process.stdin)) " .. reader
  local child <close> = assert(process.spawn { command.path, "-e", program })
  local first = child.stdout:read()
  child.stdin:write("late\n"):close()
  io.write(first, "\t", child.stdout:read("a"))
end

-- `io.read` takes in both lines, and the task that was waiting gets the second.
for _ = 1, 10 do
  local child <close> = assert(process.spawn { command.path, "-e", MODULES .. [[
    local waiting = task.spawn(process.stdin.read, process.stdin)
    task.yield()
    print "ready"
    print(io.read(), task.timeout(5, waiting))]] })
  child.stdout:read()
  child.stdin:write "first\nsecond\n"
  assert(child.stdout:read() == "first\tsecond")
end
