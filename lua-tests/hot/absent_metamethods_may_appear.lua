-- A metatable gains, changes or loses a metamethod while a hot loop relies on what it had.
local events = {
  { "__index", "(object.missing or 1) + (object[7] or 1) + (fresh().missing or 1)" },
  { "__newindex", "store(fresh(), 'key') + store(fresh(), 3) + store_field(fresh())" },
  { "__len", "#object + #fresh()" },
  { "__eq", "(object == other and 100 or 1) + (fresh() == object and 100 or 1)" },
  { "__pairs", "count(object)" },
  { "__metatable", "getmetatable(object) == Class and 1 or 100" },
  { "__add", "(object + 1) + (1 + fresh())" },
  { "__lt", "object < other and 100 or 1" },
  { "__call", "object(1)" },
  { "__concat", "object .. 'x'" },
  { "__unm", "-object" },
}
local routes = {
  "classes[now].EVENT = handler",
  "Class[keys[now]] = handler",
  "pcall(rawset, classes[now], 'EVENT', handler)",
  "debug.setmetatable(objects[now], Changed)",
}
local template = [[
local function unchanged() return 1 end
local function handler() return HANDLER_RESULT end
local Class = { __add = unchanged, __lt = function() end, __call = unchanged, __concat = unchanged, __unm = unchanged }
local Changed = { EVENT = handler }
local function fresh() return setmetatable({ 1, 2 }, Class) end
local function store(t, key) t[key] = 1 return rawget(t, key) or 100 end
local function store_field(t) t.field = 1 return rawget(t, "field") or 100 end
local function count(t) local n = 0 for _ in pairs(t) do n = n + 1 end return n end
local object, other = fresh(), fresh()
local classes, keys, objects = { [false] = {}, [true] = Class }, { [false] = "spare", [true] = "EVENT" }, { [false] = {}, [true] = object }
local sum = 0
for turn = 1, 1210 do
  local now = turn == 1200
  sum = sum + (USE)
  ROUTE
end
return sum
]]
for _, event in ipairs(events) do
  local sums = {}
  for index, route in ipairs(routes) do
    local source = template:gsub("HANDLER_RESULT", event[1] == "__pairs" and "next, {}" or "100")
    sums[index] = assert(load((source:gsub("ROUTE", route):gsub("USE", event[2]):gsub("EVENT", event[1]))))()
  end
  print(event[1], table.unpack(sums))
end
