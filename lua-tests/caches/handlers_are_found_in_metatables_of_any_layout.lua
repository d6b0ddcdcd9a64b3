-- The place of an event's handler is remembered from one metatable to the next.
local function adding(name) return function() return name end end
local first = setmetatable({}, { __add = adding "first", __sub = adding "wrong" })
local second = setmetatable({}, { __sub = adding "wrong", __add = adding "second" })
local large = { __add = adding "large" }
for i = 1, 50 do large["key" .. i] = i end
local third = setmetatable({}, large)
for _ = 1, 2 do print(first + 1, second + 1, third + 1, first + 1) end

getmetatable(first).__add = nil
print((pcall(function() return first + 1 end)), second + 1)
getmetatable(first).__add = adding "again"
print(first + 1)

-- The numbers of dead layouts are used again.
for round = 1, 600 do
  local class = { ["a" .. round] = 1 }
  if round % 2 == 0 then class.__sub = adding "wrong" end
  class.__add = adding(round)
  assert(setmetatable({}, class) + 1 == round)
  if round % 50 == 0 then collectgarbage() end
end

-- A metatable with no `__index` may get one.
local class = { __name = "plain" }
local objects = { setmetatable({ a = 1 }, class), setmetatable({ b = 1 }, class), setmetatable({ [{}] = 1 }, class) }
local function read(key)
  local found = {}
  for i = 1, 9 do found[i] = tostring(objects[i % 3 + 1].field or objects[i % 3 + 1][key]) end
  return table.concat(found, " ")
end
print(read(2))
class.__index = { [2] = "item" }
print(read(2))
class.__index.field = "field"
print(read(2))
