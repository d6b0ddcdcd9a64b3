-- A failure reaches the task concerned, and the others go on.

local net, task = require "ciranda.net", require "ciranda.task"

local function failed(value, message, code) return value == nil, type(message), math.type(code) end

local listener <close> = assert(net.listen("127.0.0.1", 0))
print("address in use", failed(net.listen(listener:address())))

local gone = assert(net.listen("127.0.0.1", 0))
local host, port = gone:address()
local acceptor = task.spawn(gone.accept, gone)
task.yield()
gone:close()
print("closed under accept", acceptor:await())
print("refused", failed(net.connect(host, port)))

local leaver = assert(net.connect(listener:address()))
local left <close> = assert(listener:accept())
leaver:write("half a li")
leaver:close()
print("disconnected midway", left:read(100), left:read(1))
print("writing to it", failed(task.timeout(10, function()
  while true do
    local ok, message, code = left:write("anyone?")
    if not ok then return ok, message, code end
  end
end)))

local acceptors = { task.spawn(listener.accept, listener), task.spawn(listener.accept, listener) }
task.yield()
local one <close>, two = assert(net.connect(listener:address())), assert(net.connect(listener:address()))
print("two tasks accept", #task.all(acceptors))
two:close()

local a <close> = assert(net.udp("127.0.0.1", 0))
local b <close> = assert(net.udp("127.0.0.1", 0))
print("nothing yet", task.timeout(0.01, b.recv, b))
assert(a:send("ping\0", b:address()))
local data, from_host, from_port = b:recv()
print("datagram", #data, from_host, from_port == select(2, a:address()))
print("too large", failed(a:send(("x"):rep(70000), b:address())))

print(pcall(net.connect, "127.0.0.1", 65536))
print(pcall(net.listen))
