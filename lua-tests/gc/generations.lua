-- Young values survive minor cycles wherever an old object holds them, and die when it lets them go.
collectgarbage("generational")
local function churn()
  for _ = 1, 2 do
    collectgarbage("step")
    for i = 1, 20 do local _ = { -i, tostring(-i) } end
  end
end

local function filled(n, key)
  local t = {}
  for i = 1, n do t[key(i)] = false end
  return t
end
local function same(i) return i end
local function name(i) return "key" .. i end
local small, list, map, record, empty = filled(4, same), filled(1500, same), filled(100, name), { field = false }, {}
local upvalue
local function set(value) upvalue = value end
local holder = coroutine.wrap(function()
  local kept
  while true do kept = coroutine.yield(kept) or kept end
end)
holder()
local write_local, read_local
local suspended = coroutine.create(function()
  local variable
  write_local, read_local = function(value) variable = value end, function() return variable end
  coroutine.yield()
end)
coroutine.resume(suspended)

collectgarbage()
small[2], list[700], map.key50, record.field, record.added = { "item" }, { "far item" }, { "entry" }, { "field" }, { "added" }
map[{ "key" }] = true
setmetatable(empty, { __index = { "inherited" } })
set { "upvalue" }
holder { "register" }
write_local { "open upvalue" }
churn()
print(small[2][1], list[700][1], map.key50[1], record.field[1], record.added[1], empty[1], upvalue[1], holder()[1], read_local()[1])
for key in pairs(map) do
  if type(key) == "table" then print(key[1]) end
end

-- The slot that was written to is not where the value is when the cycle comes.
for _, move in ipairs {
  function() table.insert(list, 1, false) end,
  function() table.insert(list, #list - 40, false) end,
  function() table.remove(list, 1) end,
  function() table.move(list, 1, #list, 2) end,
  function() for _ = 1, 600 do list[#list + 1] = false end end,
} do
  for i = 1, #list do list[i] = false end
  collectgarbage()
  list[#list - 20] = { "moved" }
  move()
  churn()
  for i = 1, #list do
    if list[i] then print(list[i][1]) end
  end
end
