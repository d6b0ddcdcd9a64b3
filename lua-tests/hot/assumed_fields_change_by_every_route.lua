-- A global, a module's field and an inherited method change in a hot loop, by each route that can store to a table.
-- Each case has its own code and its own name, so that it starts with nothing learnt.
local places = {
  { "global", "_ENV", "NAME(turn)" },
  { "module", "Module", "Module.NAME(turn)" },
  { "base", "Base", "object:NAME()" },
  { "shadow", "Derived", "object:NAME()" },
  { "own", "object", "object:NAME()" },
}
local routes = {
  { "branch", "if now then HOLDER.NAME = new end" },
  { "call", "pcall(now and function() HOLDER.NAME = new end or type, 1)" },
  { "same site", "holders[now].NAME = new" },
  { "computed key", "HOLDER[keys[now]] = new" },
  { "rawset", "rawset(holders[now], 'NAME', new)" },
  { "proxy", "proxy[keys[now]] = new" },
  { "coroutine", "change(now)" },
}
local template = [[
local function old() return 1 end
local function new() return 1000 end
local Base, Module = { NAME = old }, { NAME = old }
Base.__index = Base
local Derived = setmetatable({}, Base)
Derived.__index = Derived
local object = setmetatable({}, Derived)
rawset(_ENV, "NAME", old)
local holders, keys = { [false] = {}, [true] = HOLDER }, { [false] = "spare", [true] = "NAME" }
local proxy = setmetatable({}, { __newindex = HOLDER })
local change = coroutine.wrap(function(now)
  while true do
    if now then HOLDER.NAME = new end
    now = coroutine.yield()
  end
end)
local sum = 0
for turn = 1, 2010 do
  local now = turn == 2000
  sum = sum + USE
  ROUTE
  sum = sum + USE
end
return sum
]]
for p, place in ipairs(places) do
  for r, route in ipairs(routes) do
    local source = template:gsub("ROUTE", route[2]):gsub("USE", place[3]):gsub("HOLDER", place[2]):gsub("NAME", "f" .. p .. r)
    print(place[1], route[1], assert(load(source, "=case", "t", setmetatable({}, { __index = _G })))())
  end
end
