-- A metamethod or another coroutine may change the table that a site is in the middle of using.
local function get(o) return o.value end
local memo = { __index = function(t, key)
  for i = 1, 40 do rawset(t, "pad" .. i, i) end
  rawset(t, key, "stored")
  setmetatable(t, nil)
  return "computed"
end }
for _ = 1, 50 do
  local o = setmetatable({}, memo)
  assert(get(o) == "computed" and get(o) == "stored")
end

local waits = { __index = function(_, key) return coroutine.yield(key) end }
local parked, objects = {}, {}
for i = 1, 20 do
  objects[i] = setmetatable({}, waits)
  parked[i] = coroutine.wrap(function() return get(objects[i]) .. "/" .. get(objects[i]) end)
  parked[i]()
  for _ = 1, 20 do get({ other = 1, value = i }) end
  objects[i].value = "own" .. i
end
print(parked[1]("first"), parked[20]("last"))

local object = { method = function(_, argument) return "old " .. argument end }
local function swap() object.method = function() return "new" end return "method" end
print(object:method(swap()), object:method())
