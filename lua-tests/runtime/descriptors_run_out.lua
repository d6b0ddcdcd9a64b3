-- A full table of file descriptors is an error for the task concerned, and the others go on.

local command = require "command"

local program = [[
  local net, fs, process = require "ciranda.net", require "ciranda.fs", require "ciranda.process"
  local hoard = {}
  local function open() return io.open("/dev/null") end
  local function fill() for file in open do hoard[#hoard + 1] = file end end
  local function free(count) for _ = 1, count do table.remove(hoard):close() end end

  -- Even starting the I/O thread needs a few.
  fill()
  local listener
  repeat
    free(1)
    listener = net.listen("127.0.0.1", 0)
  until listener

  -- So may the command, the first time that it sleeps.
  free(#hoard)
  require("ciranda.task").sleep(0.01)
  local client, server = assert(net.connect(listener:address())), assert(listener:accept())
  local waiting = assert(net.connect(listener:address()))
  fill()
  print("accept", listener:accept())
  local connection, problem, code = net.connect(listener:address())
  print("connect", connection, problem:gsub(":%d+:", ":"), code)
  print("read", fs.read("/dev/null"))
  print("spawn", process.spawn { "true" })
  client:write("the others go on\n")
  print(server:read())
  free(1)
  waiting:write("and accepting works again\n")
  print(assert(listener:accept()):read())
]]

command.show_program { "sh", "-c", 'ulimit -n 64 && exec "$0" -e "$1"', command.path, program }
