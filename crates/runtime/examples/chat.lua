-- A chat server for this machine. At SIGTERM it says goodbye to each client, and ends.
-- Usage: ciranda chat.lua [PORT]

local net, process, task = require "ciranda.net", require "ciranda.process", require "ciranda.task"

local BACKLOG, PATIENCE = 100, 5
local stop <close> = assert(process.signal "TERM")
local listener <close> = assert(net.listen("127.0.0.1", tonumber(arg[1] or 0)))
--- Each client, by the channel of the lines that it has yet to get.
local clients = {}

local function broadcast(line)
  for outbox in pairs(clients) do
    -- A client that is too far behind misses the line.
    if #outbox < BACKLOG then outbox:send(line) end
  end
end

local function dismiss(outbox)
  clients[outbox] = nil
  outbox:close()
end

local function serve(connection)
  local client <close>, outbox = connection, task.channel(BACKLOG)
  clients[outbox] = client
  outbox:send "welcome"
  local _ <close> = task.spawn(function()
    for line in function() return client:read "l" end do broadcast(line) end
    dismiss(outbox)
  end)
  for line in function() return outbox:recv() end do client:write(line, "\n") end
end

local server = task.spawn(task.scope, function(scope)
  for connection in function() return listener:accept() end do scope:spawn(serve, connection) end
end)
print("listening on port " .. select(2, listener:address()))
io.stdout:flush()

stop:recv()
listener:close()
broadcast "goodbye"
for outbox in pairs(clients) do dismiss(outbox) end
task.timeout(PATIENCE, server.await, server)
server:cancel()
