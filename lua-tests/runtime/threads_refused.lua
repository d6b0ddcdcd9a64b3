-- Where the system gives no new thread, an operation that needs one fails, and the rest goes on.

local command = require "command"

local program = [[
  local fs, net = require "ciranda.fs", require "ciranda.net"
  local task, worker = require "ciranda.task", require "ciranda.worker"
  local function show(name, value, problem) print(name, value, type(problem)) end
  show("listen", net.listen("127.0.0.1", 0))
  show("read", fs.read "/dev/null")
  show("spawn", require("ciranda.process").spawn { "true" })
  show("worker", pcall(task.all, { worker.spawn(print) }))
  print(task.timeout(0.01, task.sleep, 60))
]]

-- No system has room for a stack of this size.
command.show_program { "env", "RUST_MIN_STACK=" .. (1 << 60), command.path, "-e", program }

-- There is room for one stack of this size, which the thread that watches sockets takes.
program = 'print(require("ciranda.fs").read "/dev/null" == nil, require("ciranda.net").listen("localhost", 0) == nil)'
command.show_program { "sh", "-c", 'ulimit -v 1800000 && RUST_MIN_STACK=1000000000 exec "$0" -e "$1"', command.path, program }
