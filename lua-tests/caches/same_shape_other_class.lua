-- Objects and classes with the same fields still keep their own values and methods.
local objects = {}
for i = 1, 12 do
  local class = { id = function() return i end, constant = i * 10 }
  class.__index = class
  objects[i] = setmetatable({ x = i }, class)
end
for _, width in ipairs { 1, 2, 3, 5, 12, 1 } do
  local sum = 0
  for i = 0, 239 do
    local object = objects[i % width + 1]
    sum = sum + object:id() + object.constant + object.x * 100
  end
  print(width, sum)
end
