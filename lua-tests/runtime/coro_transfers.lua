-- Symmetric transfers: values, nesting, errors, and one main program for each task.

local coro, task = require "ciranda.coro", require "ciranda.task"

assert(coro.current == coro.main)

local echo
echo = coro.create(function(...)
  local values = table.pack(...)
  while true do
    assert(coro.current == echo)
    values = table.pack(coro.transfer(coro.main, values.n, table.unpack(values, 1, values.n)))
  end
end)
print("no values", coro.transfer(echo))
print("with nils", coro.transfer(echo, nil, 2, nil))
print("many", select("#", coro.transfer(echo, table.unpack({}, 1, 500))))
print("to itself", coro.transfer(coro.main, "a", "b"))

-- From inside a generator, itself inside a comparator.
local generator = coroutine.wrap(function()
  while true do coroutine.yield(select(2, coro.transfer(echo, "nested"))) end
end)
table.sort({ 2, 1 }, function(a, b)
  print("comparator", generator())
  return a < b
end)

print("returns", pcall(coro.transfer, coro.create(function() end)))
local failing = coro.create(function() error({ code = 7 }) end)
print("raises", select(2, pcall(coro.transfer, failing)).code, coro.current == coro.main)
print("dead", pcall(coro.transfer, failing))
print("not a coroutine", pcall(coro.transfer, print))
print("ordinary coroutine", pcall(coro.transfer, coroutine.create(print)))

local function main() end
coro.main = main
coro.current = main
print("replaced main", coro.transfer(echo, "still"))
assert(coro.current == main)

local function ring(name)
  local member
  member = coro.create(function()
    task.yield()
    assert(coro.current == member)
    coro.transfer(coro.main, name)
  end)
  return coro.transfer(member)
end
print("per task", table.unpack(task.all { task.spawn(ring, "one"), task.spawn(ring, "two") }))
