-- Runs a server on loopback, with its own clients, and reloads its handler ten times a second.
-- A run of a minute or more fails unless memory, compiled code and descriptors stay flat. Linux only.
-- Usage: ciranda benches/runtime/soak.lua SECONDS

local fs, net, task = require "ciranda.fs", require "ciranda.net", require "ciranda.task"

local SECONDS, ROWS, CLIENTS, TURNS = assert(tonumber(arg[1]), "how many seconds?"), 10, 4, 5000
local COLUMNS = { "Resident, KB", "Heap, KB", "Machine code, KB", "Descriptors" }
--- What each column may gain from the first half of the run to the second, beyond a fifth.
local SLACK = { 1024, 512, 128, 2 * CLIENTS }

--- Each version has a class and field names of its own, and a loop that gets hot.
local HANDLER = [[
  local Tally = {}
  Tally.__index = Tally
  function Tally:add(n) self.sum_@ = self.sum_@ + n end
  return function(line)
    local tally = setmetatable({ sum_@ = 0 }, Tally)
    for i = 1, tonumber(line) do tally:add(i) end
    return ("%d from version @\n"):format(tally.sum_@)
  end
]]

local version, handle, requests = 0, nil, 0

local function reload()
  version = version + 1
  handle = assert(load((HANDLER:gsub("@", version)), "=handler " .. version))()
end

local function serve(connection)
  local _ <close> = connection
  for line in connection:lines() do connection:write(handle(line)) end
end

local function ask(listener)
  local server <close> = assert(net.connect(listener:address()))
  server:write(TURNS, "\n")
  assert(tonumber(server:read("l"):match "%d+") == TURNS * (TURNS + 1) // 2)
  requests = requests + 1
end

--- The kilobytes of executable memory that no file backs.
local function machine_code()
  local bytes = 0
  for line in io.lines "/proc/self/maps" do
    local first, last = line:match "^(%x+)-(%x+) r%-xp %x+ %S+ 0%s*$"
    bytes = bytes + (first and tonumber(last, 16) - tonumber(first, 16) or 0)
  end
  return bytes // 1024
end

---@return integer[]
local function sample()
  local resident = tonumber(fs.read("/proc/self/status"):match "VmRSS:%s*(%d+)")
  return { resident, math.floor(collectgarbage "count"), machine_code(), #fs.list "/proc/self/fd" }
end

local is_over = false

--- Returns a task that calls `action` again and again, until the run is over.
local function every(seconds, action, ...)
  return task.spawn(function(...)
    while not is_over do
      action(...)
      task.sleep(seconds)
    end
  end, ...)
end

reload()
local listener <close> = assert(net.listen("127.0.0.1", 0))
local acceptor = task.spawn(function()
  while true do task.spawn(serve, assert(listener:accept())) end
end)
local tasks = { every(0.1, reload) }
for _ = 1, CLIENTS do tasks[#tasks + 1] = every(0.01, ask, listener) end

print("| Seconds | Versions | Requests | " .. table.concat(COLUMNS, " | ") .. " |")
print(("|--:"):rep(3 + #COLUMNS) .. "|")
local peaks = { { 0, 0, 0, 0 }, { 0, 0, 0, 0 } }
for row = 1, ROWS do
  local highest, half = { 0, 0, 0, 0 }, peaks[row <= ROWS // 2 and 1 or 2]
  for _ = 1, 20 do
    task.sleep(SECONDS / ROWS / 20)
    for column, figure in ipairs(sample()) do
      highest[column], half[column] = math.max(highest[column], figure), math.max(half[column], figure)
    end
  end
  print(("| %g | %d | %d | %s |"):format(row * SECONDS / ROWS, version, requests, table.concat(highest, " | ")))
end
is_over = true
task.all(tasks)
acceptor:cancel()

-- A shorter run is still warming up.
for column, name in ipairs(SECONDS >= 60 and COLUMNS or {}) do
  assert(peaks[2][column] <= 1.2 * peaks[1][column] + SLACK[column], name .. " has grown")
end
