-- What a task that waits leaves behind, when it is cancelled or its socket is closed.

local fs, net, task = require "ciranda.fs", require "ciranda.net", require "ciranda.task"

-- A send to a name waits for the name. It must not keep the socket's port.
local receiver <close> = assert(net.udp("127.0.0.1", 0))
local _, port = receiver:address()
for _ = 1, 20 do
  local socket = assert(net.udp("127.0.0.1", 0))
  local sending = task.spawn(socket.send, socket, "x", "localhost", port)
  task.yield()
  local is_waiting = sending:status() == "pending"
  socket:close()
  local is_sent, problem = sending:await()
  assert(not (is_waiting and is_sent) and (is_sent or problem:find "closed$"), problem)
end
print "closed sockets send nothing"

for _ = 1, 5 do
  local folder = assert(fs.tempdir())
  for name = 1, 50 do assert(io.open(folder.path .. "/" .. name, "w")):close() end
  task.timeout(0, folder.close, folder)
  -- Either the close has not begun, or it is whole.
  local left = fs.list(folder.path)
  assert(not left or #left == 50)
  assert(folder:close() and not fs.stat(folder.path))
end
print "no folder is half removed"
