---@meta ciranda.net

---@alias ciranda.Format "l"|"L"|"n"|"a"|integer

---A connection, a pipe, a file or standard input.
---@class ciranda.Stream
local Stream = {}

---Reads as `file:read` does. A failure gives `nil, message`.
---@param ... ciranda.Format
---@return any ...
function Stream:read(...) end

---What has arrived, or nil at the end.
---@return string? bytes
---@return string? message
function Stream:read_some() end

---Iterates over `read(format)`, and raises failures.
---@param format ciranda.Format?
---@return fun(): any
function Stream:lines(format) end

---Waits until the system has taken everything.
---@param ... string|number
---@return ciranda.Stream? self
---@return string? message
function Stream:write(...) end

---Ends the writing side.
---@return true?
---@return string? message
function Stream:shutdown() end

---@return true
function Stream:close() end

---The local end of a connection.
---@return string? host
---@return integer|string port_or_message
function Stream:address() end

---The other end of a connection.
---@return string? host
---@return integer|string port_or_message
function Stream:peer() end

---@class ciranda.Listener
local Listener = {}

---@return ciranda.Stream?
---@return string? message
function Listener:accept() end

---@return string host
---@return integer port
function Listener:address() end

---@return true
function Listener:close() end

---@class ciranda.UdpSocket
local UdpSocket = {}

---@param data string
---@param host string
---@param port integer
---@return true?
---@return string? message
function UdpSocket:send(data, host, port) end

---@return string? data
---@return string host_or_message
---@return integer? port
function UdpSocket:recv() end

---@return string host
---@return integer port
function UdpSocket:address() end

---@return true
function UdpSocket:close() end

---@class ciranda.net
local net = {}

---@param host string
---@param port integer 0 picks a free port.
---@return ciranda.Listener?
---@return string? message
function net.listen(host, port) end

---@param host string A name or an address.
---@param port integer
---@return ciranda.Stream?
---@return string? message
function net.connect(host, port) end

---@param host string
---@param port integer 0 picks a free port.
---@return ciranda.UdpSocket?
---@return string? message
function net.udp(host, port) end

---The listener has no `address`.
---@param path string
---@return ciranda.Listener?
---@return string? message
function net.listen_unix(path) end

---@param path string
---@return ciranda.Stream?
---@return string? message
function net.connect_unix(path) end

return net
