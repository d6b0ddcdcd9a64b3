-- A hot `pairs` loop changes and clears the entries that it visits, collects, nests, and goes on from a key.
local function filled()
  local t = {}
  for index = 1, 6 do t[index], t["key" .. index], t[index + 0.5] = index, index * 10, index * 100 end
  return t
end
local function total(t)
  local sum = 0
  for _, value in pairs(t) do sum = sum + value end
  return sum
end
local template = [[
local filled, total = ...
local t, sum, visits = filled(), 0, 0
for turn = 1, 201 do
  local now = turn == 200
  for key, value in pairs(t) do
    visits, sum = visits + 1, sum + value
    CHANGE
  end
end
return visits, sum, total(t)
]]
for _, change in ipairs {
  "t[key] = value + 1",
  "t[key] = not now and value or nil",
  "if now then t[key] = nil collectgarbage() end",
  "if now and value > 30 then rawset(t, key, nil) end",
  "if now then t[key] = value / 2 end",
  "key, value = nil, nil",
  "if now then sum = sum + total(t) end",
  "if now then for _ in next, t, key do visits = visits + 1 end end",
  "if now then setmetatable(t, { __pairs = function() return ipairs { 5 } end }) end",
} do
  print(change, load((template:gsub("CHANGE", change)))(filled, total))
end

local function count_from(t, key)
  local count = 0
  for _ in next, t, key do count = count + 1 end
  return count
end
local list, sum = { 1, 2, 3, 4, 5 }, 0
for _ = 1, 1000 do sum = sum + count_from(list) end
print(sum, count_from(list, 3), count_from(list, 5), count_from({}), pcall(count_from, list, "absent"))
