-- Times one case at a multiple of its size: `growth.lua CASE SCALE`. With no arguments, lists the cases.
-- A case prepares its input and returns the work to time.

local sources = require("sources")
local cases = {}

local function case(name, label, size, prepare)
  cases[#cases + 1] = name
  cases[name] = { label = label, size = size, prepare = prepare }
end

case("coroutines", "start and finish %s coroutines, all alive at once", 50000, function(n)
  return function()
    local all = {}
    for i = 1, n do
      all[i] = coroutine.wrap(function(x) return x + coroutine.yield() end)
      all[i](i)
    end
    for i = 1, n do assert(all[i](1) == i + 1) end
  end
end)

local function fill_and_empty(key)
  return function(n)
    return function()
      local t = {}
      for i = 1, n do t[key(i)] = i end
      for i = 1, n do t[key(i)] = nil end
      assert(next(t) == nil)
    end
  end
end
case("inserts", "insert and delete %s sparse integer keys", 200000, fill_and_empty(function(i) return i * 7919 end))
case("strings", "insert and delete %s string keys", 100000, fill_and_empty(function(i) return "key" .. i end))

local function compile(write)
  return function(n)
    local source = write(n)
    return function() assert(load(source)) end
  end
end
case("source", "compile %s lines", 20000, compile(sources.module))
case("and", "compile an `and` chain of %s terms", 3000, compile(sources.and_chain))

case("drain", "drain %s keys with `next(t)`", 5000, function(n)
  local t = {}
  for i = 1, n do t[i * 7919] = i end
  return function()
    for _ = 1, n do t[next(t)] = nil end
    assert(next(t) == nil)
  end
end)

-- One short of a power of two is where a table that rehashes to fit has no room to spare.
case("churn", "replace each of %s live keys ten times", 409.5, function(n)
  local t = {}
  for i = 1, n do t[i * 7919] = i end
  return function()
    for i = n + 1, 11 * n do
      t[i * 7919] = i
      t[(i - n) * 7919] = nil
    end
    assert(t[11 * n * 7919] and not t[10 * n * 7919])
  end
end)

if not arg[1] then
  print(table.concat(cases, "\n"))
  return
end

local chosen = cases[arg[1]]
local size = math.floor(chosen.size * tonumber(arg[2]))
local work = chosen.prepare(size)
collectgarbage()
local start = os.clock()
work()
local elapsed = os.clock() - start
local with_commas = tostring(size):reverse():gsub("%d%d%d", "%0,"):gsub(",$", ""):reverse()
print(chosen.label:format(with_commas), elapsed * 1e3)
