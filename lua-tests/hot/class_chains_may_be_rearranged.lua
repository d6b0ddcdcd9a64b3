-- The chain behind a hot method call is cut, lengthened, redirected or rebuilt as a dictionary.
local template = [[
local Top = { NAME = function() return 1 end }
Top.__index = Top
local Middle = setmetatable({}, Top)
Middle.__index = Middle
local Bottom = setmetatable({}, Middle)
Bottom.__index = Bottom
local Other = { NAME = function() return 1000 end }
Other.__index = Other
local object, sum = setmetatable({ size = 1 }, Bottom), 0
local function grow(t) for index = 1, 100 do t["key" .. index] = index end end
local function surprise(now) if now then CHANGE end end
local ok, problem = pcall(function()
  for turn = 1, 3010 do
    sum = sum + object:NAME()
    xpcall(surprise, error, turn == 3000)
    sum = sum + setmetatable({}, Bottom):NAME()
  end
end)
return sum, problem
]]
for index, change in ipairs {
  "setmetatable(Middle, Other)",
  "setmetatable(Middle, nil)",
  "setmetatable(object, Other)",
  "setmetatable(object, nil)",
  "Middle.__index = Other",
  "Middle.__index = nil",
  "Middle.__index = function(t, key) return t == Bottom and Other[key] end",
  "Top.NAME = nil setmetatable(Top, Other)",
  "Top.NAME = false",
  "Top.NAME = setmetatable({}, { __call = Other.NAME })",
  "Top.NAME = rawlen",
  "grow(Top) Top.NAME = Other.NAME",
  "grow(Middle) collectgarbage() Middle.NAME = Other.NAME",
  "grow(object) object.NAME = Other.NAME",
  "Middle.NAME = Other.NAME Middle.NAME = nil",
  "for key in pairs(Top) do Top[key] = nil end",
  "Top.NAME = nil setmetatable(Top, Bottom)",
} do
  print(change, assert(load((template:gsub("CHANGE", change):gsub("NAME", "method" .. index)), "=case"))())
end
