-- An echo server with a task for each connection, and three clients that talk to it at once.

local net, task = require "ciranda.net", require "ciranda.task"

local function echo(connection)
  local _ <close> = connection
  for line in connection:lines("L") do connection:write(line) end
end

local listener <close> = assert(net.listen("127.0.0.1", 0))
task.spawn(function()
  for connection in listener.accept, listener do task.spawn(echo, connection) end
end)

local function talk(name)
  local server <close> = assert(net.connect(listener:address()))
  server:write("hello from ", name, "\n", "goodbye from ", name, "\n"):shutdown()
  return server:read("a")
end

local clients = {}
for i, name in ipairs { "one", "two", "three" } do clients[i] = task.spawn(talk, name) end
io.write(table.concat(task.all(clients)))
