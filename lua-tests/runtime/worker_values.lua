-- What crosses to a worker and back, and what cannot.

local task, worker = require "ciranda.task", require "ciranda.worker"

local function round_trip(...) return worker.spawn(function(...) return ... end, ...):await() end

print(round_trip(nil, true, math.mininteger, 1.0, -0.0, "text", nil))
assert(round_trip("\0\255") == "\0\255")

local shared = {}
local original = setmetatable({ shared, shared, [shared] = "key", [2.5] = false }, { __index = { inherited = 1 } })
original.self = original
local copy, again = round_trip(original, shared)
print("tables", copy ~= original, copy.self == copy, copy[1] == again, copy[2] == again, copy[again], copy[2.5], copy.inherited)

local chain
for _ = 1, 20000 do chain = { chain } end
local depth = 0
chain = round_trip(chain)
while chain do chain, depth = chain[1], depth + 1 end
print("depth", depth)

local count = 10
local add, get = round_trip(function() count = count + 1 end, function() return count end)
add()
print("upvalues are copied, and stay shared", get(), count)

local floor, text = math.floor, string
defined_here = true
print("libraries", worker.spawn(function()
  task.sleep(0.001)
  return floor(2.5), text == string, defined_here
end):await())
print("and back", round_trip(print) == print, round_trip(task) == task, round_trip(_G) == _G)

print(pcall(round_trip, 1, { jobs = { (coroutine.running()) } }))
local file = io.stdout
print(pcall(worker.spawn, function() return file end))
print(pcall(round_trip, task.lazy(print)))
print(pcall(round_trip, io.stdin:lines()))
local job = worker.spawn(function() return 1, io.stdout end)
print(pcall(job.await, job))

job = worker.spawn(function() error("went wrong") end)
print(pcall(job.await, job))
job = worker.spawn(error, { code = 42 })
print(select(2, pcall(job.await, job)).code, job:traceback():match("stack traceback") ~= nil)

print("map of none", #worker.map(print, {}):await())
local list = {}
for i = 1, 1000 do list[i] = i end
local squares = worker.map(function(n) return n % 100 ~= 0 and n * n or nil end, list):await()
for i = 1, 1000 do assert(squares[i] == (i % 100 ~= 0 and i * i or nil)) end
list[777] = io.stdout
print(pcall(worker.map, print, list))
