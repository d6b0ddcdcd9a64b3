-- Lists every name that the command gives a script, with its type.
local function list(prefix, fields)
  local lines = {}
  for name, value in pairs(fields) do lines[#lines + 1] = prefix .. name .. " " .. type(value) end
  table.sort(lines)
  for _, line in ipairs(lines) do print(line) end
end

local modules = {}
for name in pairs(package.loaded) do modules[#modules + 1] = name end
for name in pairs(package.preload) do modules[#modules + 1] = name end
table.sort(modules)
for _, name in ipairs(modules) do list(name .. ".", (require(name))) end

local function list_methods(kind, object)
  local metatable = debug.getmetatable(object)
  list(kind .. " metatable ", metatable)
  if type(metatable.__index) == "table" then list(kind .. ":", metatable.__index) end
end

local task, net = require "ciranda.task", require "ciranda.net"
local listener <close> = assert(net.listen("127.0.0.1", 0))
local child <close> = assert(require("ciranda.process").spawn({ "true" }, { stdin = "pipe", stdout = "pipe", stderr = "pipe" }))
list_methods("file", io.stdout)
list_methods("task", task.spawn(os.time))
list_methods("channel", task.channel())
list_methods("mutex", task.mutex())
list_methods("guard", task.mutex():lock())
task.scope(function(scope) list("scope:", scope) end)
list_methods("listener", listener)
list_methods("stream", assert(net.connect(listener:address())))
list_methods("socket", assert(net.udp("127.0.0.1", 0)))
list_methods("child", child)

-- These are computed, so `pairs` does not see them.
list("ciranda.coro.", { current = require("ciranda.coro").current })
list("child:", { wait = child.wait, kill = child.kill })
list("child.", { pid = child.pid, stdin = child.stdin, stdout = child.stdout, stderr = child.stderr })
