-- Hot code finds consecutive keys outside the array by subtraction, until the table changes.
local function from_zero()
  local t = {}
  for i = 0, 7 do t[i] = i end
  return t, 0, 7
end
local function far(first, last, step)
  return function()
    local t = {}
    for i = first, last, step do t[i] = 1 end
    return t, math.min(first, last), math.max(first, last)
  end
end
local TABLES = { from_zero, far(1000, 1007, 1), far(-1, -8, -1), far(math.maxinteger - 7, math.maxinteger, 1) }

local CHANGES = {
  function(t, first) t[first] = nil end,
  function(t, first) t[first] = nil; collectgarbage(); t.name = 1; t[first] = 0.5 end,
  function(t) t.name = 1 end,
  function(t) for i = 1, 40 do t[i * -100] = i end end,
  function(t) for key in pairs(t) do t[key] = nil end for i = 1, 40 do t[i] = i end end,
  function(t, first)
    t[first] = nil
    setmetatable(t, { __index = function() return 100 end, __newindex = function() end })
  end,
}

local SOURCE = [[
  local t, first, last, change = ...
  local sum = 0
  for turn = 1, 400 do
    if turn == 390 then change(t, first) end
    for i = first, last do
      local value = t[i] or -1
      sum = sum + value
      t[i] = value + 1
    end
  end
  return sum
]]
for _, make in ipairs(TABLES) do
  local sums = {}
  for i, change in ipairs(CHANGES) do
    local t, first, last = make()
    sums[i] = assert(load(SOURCE))(t, first, last, change)
  end
  print(table.unpack(sums))
end

-- An old table keeps the new objects that are stored there.
local slots, sum = far(1000, 1063, 1)(), 0
collectgarbage()
for turn = 0, 20000 do
  local key = 1000 + turn % 64
  local old = slots[key]
  slots[key] = { turn }
  if turn >= 64 then sum = sum + old[1] end
end
print(sum)
