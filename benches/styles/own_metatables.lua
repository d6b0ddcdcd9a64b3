-- A new metatable for every object: prototypes, scope chains and proxies that watch their writes.

local function derive(prototype, fields) return setmetatable(fields, { __index = prototype }) end

local writes = 0
local function watched(target)
  return setmetatable({}, {
    __index = target,
    __newindex = function(_, key, value)
      writes = writes + 1
      target[key] = value
    end,
  })
end

local Shape = { scale = 1, sides = 0 }
function Shape:perimeter() return self.sides * self.length * self.scale end
local prototypes = {}
for sides = 3, 8 do prototypes[#prototypes + 1] = derive(Shape, { sides = sides }) end

local total, kept = 0, {}
for i = 1, 330000 do
  local shape = derive(prototypes[i % #prototypes + 1], { length = i % 11 })
  local bigger = derive(shape, { scale = 2 })
  local view = watched(bigger)
  view.length = view.length + 1
  total = total + shape:perimeter() + bigger:perimeter() + view:perimeter()
  local slot = i % 256 + 1
  total = total + (kept[slot] and kept[slot]:perimeter() or 0)
  kept[slot] = view
end
print(string.format("%d %d", total, writes))
