-- A small HTTP/1.1 server with keep-alive. Given a port, it serves there until it is stopped.
-- Without one, it answers a few requests of its own.

local net, task = require "ciranda.net", require "ciranda.task"

local MAX_BODY = 1 << 20

local function route(method, path, body)
  if method == "GET" and path == "/" then return "200 OK", "Hello, world!\n" end
  if method == "POST" and path == "/shout" then return "200 OK", body:upper() end
  return "404 Not Found", "Nothing is here.\n"
end

-- Reads one request or response: its first line, its body, and whether the peer wants to stop.
local function read_message(stream)
  local first, length, last = stream:read(), 0, false
  while first do
    local line = stream:read()
    if not line then return nil end
    if line == "\r" then break end
    line = line:lower()
    length = tonumber(line:match("^content%-length: *(%d+)")) or length
    last = last or line == "connection: close\r"
  end
  if not first or length > MAX_BODY then return nil end
  local body = length > 0 and stream:read(length) or ""
  if #body == length then return first, body, last end
end

local function serve(connection)
  local _ <close> = connection
  for request, body, last in read_message, connection do
    local method, path = request:match("^(%u+) (%S+)")
    local status, text = route(method, path, body)
    local sent = connection:write(
      "HTTP/1.1 ", status, "\r\nContent-Type: text/plain\r\nContent-Length: ", #text, "\r\n\r\n", text)
    if last or not sent then return end
  end
end

local port = tonumber((...))
local listener <close> = assert(net.listen("127.0.0.1", port or 0))
local server <close> = task.spawn(function()
  while true do
    local connection, problem = listener:accept()
    if connection then
      task.spawn(serve, connection)
    else
      -- Most likely out of file descriptors: some will come free.
      io.stderr:write("accept: ", problem, "\n")
      task.sleep(0.1)
    end
  end
end)

if port then
  print(string.format("listening on http://%s:%d/", listener:address()))
  io.stdout:flush()
  server:await()
end

local client <close> = assert(net.connect(listener:address()))
for _, request in ipairs { { "GET /", "" }, { "POST /shout", "anyone there?\n" }, { "GET /missing", "" } } do
  client:write(request[1], " HTTP/1.1\r\nContent-Length: ", #request[2], "\r\n\r\n", request[2])
  local status, body = read_message(client)
  io.write(request[1], " -> ", status:sub(10, -2), ": ", body)
end
