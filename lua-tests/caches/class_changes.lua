-- A hot method site notices each change along the `__index` chain.
local function class(parent) local c = setmetatable({}, parent) c.__index = c return c end
local function says(text) return function() return text end end
local Base = class()
local Middle = class(Base)
local Leaf = class(Middle)
local object = setmetatable({ field = 1 }, Leaf)
local function call() return object:name() end
local function read() return object.name end
local function after(change)
  local _, first = pcall(call)
  for _ = 1, 100 do
    assert(select(2, pcall(call)) == first)
    assert(read() == nil or read()() == first)
  end
  print(change, first)
end
after("undefined")
Base.name = says("base") after("defined in the base")
Base.name = says("base 2") after("replaced")
Middle.name = says("middle") after("shadowed")
rawset(Leaf, "name", says("leaf")) after("shadowed by rawset")
object.name = says("own") after("shadowed by the object")
object.name, Leaf.name = nil, nil after("unshadowed twice")
Leaf.name = says("leaf 2") after("stored in the cleared slot")
Leaf.name, Middle.name = nil, nil after("back to the base")
Middle.__index = { name = says("other table") } after("__index replaced")
Middle.__index = function() return says("function") end after("__index is a function")
Middle.__index = nil after("__index removed")
Middle.__index = Middle after("__index restored")
setmetatable(Middle, { __index = { name = says("new parent") } }) after("parent replaced")
for i = 1, 300 do Leaf["filler" .. i] = i end after("class grown into a map")
Leaf.name = says("in the map") after("defined in the map")
debug.setmetatable(object, Base) after("object's class replaced")
setmetatable(object, nil) after("object's class removed")
