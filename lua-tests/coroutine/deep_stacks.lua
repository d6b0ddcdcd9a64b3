-- Stacks grow under suspended frames, open upvalues and long lists of values.
local function descend(n, set)
  local mine = n
  if n == 0 then set(coroutine.yield("bottom")) return 0 end
  return descend(n - 1, set) + mine
end
local co = coroutine.wrap(function()
  local shared
  local sum = descend(3000, function(value) shared = value end)
  return sum, shared
end)
print(co())
collectgarbage()
print(co("set from the bottom"))

local counter = coroutine.wrap(function(...)
  local count = select("#", ...)
  while true do count = select("#", coroutine.yield(table.unpack({}, 1, count * 2))) end
end)
print(select("#", counter(table.unpack({}, 1, 300))), select("#", counter(counter(table.unpack({}, 1, 1000)))))

local function nest(n) return n == 0 and coroutine.yield(0) or coroutine.yield(coroutine.wrap(nest)(n - 1) + 1) end
print(coroutine.wrap(nest)(100))
