-- Unix sockets, and what the failures of sockets name.

local fs, net = require "ciranda.fs", require "ciranda.net"

local folder <close> = assert(fs.tempdir())
local path = folder.path .. "/socket"
assert(select(2, net.connect_unix(path)):find(path, 1, true))
local listener <close> = assert(net.listen_unix(path))
assert(not net.listen_unix(path))
local client <close> = assert(net.connect_unix(path))
local server <close> = assert(listener:accept())
assert(client:write "no line end" and server:read_some() == "no line end")
assert(client:shutdown() and server:read_some() == nil)
assert(server:write "reply\n" and client:read() == "reply")

local taken <close> = assert(net.listen("127.0.0.1", 0))
local host, port = taken:address()
assert(select(2, net.listen(host, port)):find(host .. ":" .. port .. ": ", 1, true) == 1)
print "ok"
