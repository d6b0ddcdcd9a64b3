-- A module that was required from a file goes to a worker by name.

local fs, task, worker = require "ciranda.fs", require "ciranda.task", require "ciranda.worker"

local folder <close> = assert(fs.tempdir())
package.path = folder.path .. "/?.lua"
assert(fs.write(folder.path .. "/json.lua", [[
  local json, output = { null = setmetatable({}, {}), seen = {}, Node = {} }, io.stdout
  json.Node.__index = json.Node
  function json.decode() return output and { json.null, setmetatable({}, json.Node) } end
  return json
]]))
local json = require "json"
local decode = json.decode

local decoded = worker.spawn(function() return json.decode() end):await()
assert(decoded[1] == json.null and getmetatable(decoded[2]) == json.Node)
assert(worker.spawn(decode):await()[1] == json.null)
assert(worker.spawn(function(null) return null == require("json").null end, json.null):await())

local channel = task.channel()
worker.spawn(function() channel:send(json.null) end)
assert(channel:recv() == json.null)

-- Data, later additions and modules that have no file are copied.
json.seen[1], json.added = "data", function() return "added" end
package.preload.made = function() return { "made" } end
local function gather(seen, added, made) return seen[1] .. added() .. made[1] .. tostring(json.added) end
assert(worker.spawn(gather, json.seen, json.added, (require "made")):await() == "dataaddedmadenil")

assert(fs.write(folder.path .. "/gone.lua", "return {}"))
local gone = require "gone"
assert(fs.remove(folder.path .. "/gone.lua"))
local job = worker.spawn(function() return gone end)
assert(select(2, pcall(job.await, job)):find "module 'gone' not found")
print "ok"
