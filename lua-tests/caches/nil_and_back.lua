-- A field set to nil is absent at a hot site: `__index` and `__newindex` fire again.
local stores = 0
local mt = { __index = { x = "default" }, __newindex = function(t, k, v) stores = stores + 1 rawset(t, k, v) end }
local function get(o) return o.x end
local function set(o, value) o.x = value end
local object = setmetatable({ x = 0, y = 0 }, mt)
for i = 1, 200 do set(object, i) assert(get(object) == i) end
set(object, nil) print(get(object), stores)
set(object, false) print(get(object), stores)
set(object, "again") print(get(object), stores)
for i = 1, 200 do set(object, nil) assert(get(object) == "default") set(object, i) assert(get(object) == i) end
print(stores)
for _, clear in ipairs { function() rawset(object, "x", nil) end, function() object[("x"):lower()] = nil end } do
  set(object, 1) clear() print(get(object), next(object))
end
print(get(setmetatable({ x = nil, y = 0 }, mt)))
