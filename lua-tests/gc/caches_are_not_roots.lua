-- What a hot site has seen can still be collected.
local seen = setmetatable({}, { __mode = "v" })
local function use(object) return object:method(), object.field end
;(function()
  local captured = {}
  local class = { method = function() return captured end, field = {} }
  class.__index = class
  local object = setmetatable({}, class)
  for _ = 1, 200 do use(object) end
  seen.class, seen.object, seen.method, seen.field, seen.captured = class, object, class.method, class.field, captured
end)()
collectgarbage()
print(seen.class, seen.object, seen.method, seen.field, seen.captured)
for round = 1, 20 do
  local class = { method = function() return round end, field = -round }
  local a, b = use(setmetatable({}, { __index = class }))
  assert(a == round and b == -round)
  class = nil
  collectgarbage()
end
print("a new class in a freed one's place is not mistaken for it")
