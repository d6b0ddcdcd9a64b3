-- Class hierarchies eight deep, and call sites that see 48 classes with different fields.

local function class(parent)
  local new = setmetatable({}, parent)
  new.__index = new
  return new
end

local Root = class()
function Root:weight() return self.base end
function Root:score(x) return (self:weight() + self:bonus() + x) % 1009 end
function Root:bonus() return self.level end

local classes = {}
for family = 1, 6 do
  local parent = Root
  for level = 1, 8 do
    local super, child = parent, class(parent)
    child.level = level
    if (family + level) % 3 == 0 then
      function child:weight() return super.weight(self) + family end
    end
    if (family * level) % 5 == 0 then
      function child:bonus() return self.level * 2 + self.hits % 3 end
    end
    classes[#classes + 1] = child
    parent = child
  end
end

local objects = {}
for i = 1, 960 do
  local kind = i * 31 % #classes + 1
  local object = {}
  for extra = 1, kind % 4 do object["field" .. kind % 12 + extra] = extra end
  object.base, object.hits = i, 0
  objects[i] = setmetatable(object, classes[kind])
end

local total = 0
for _ = 1, 2200 do
  for i = 1, #objects do
    local object = objects[i]
    total = object:score(total)
    object.hits = object.hits + 1
  end
end
print(string.format("%d %d", total, objects[1].hits))
