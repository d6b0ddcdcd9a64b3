-- An array that a hot loop reads, measures and extends is resized, holed or given a metatable.
local template = [[
local list = {}
for index = 1, 8 do list[index] = index end
local alias, spare = list, { 1, 2, 3, 4, 5, 6, 7, 8 }
local targets, sum = { [false] = spare, [true] = list }, 0
for turn = 1, 1510 do
  local t = targets[turn == 1500]
  sum = sum + (list[8] or 100) + (list[9] or 200) + #list
  CHANGE
  sum = sum + (list[8] or 100) + (list[9] or 200) + #list + (list[1] or 300)
  for index, item in ipairs(alias) do sum = sum + index * item end
  if t == spare then
    for index = #spare, 9, -1 do spare[index] = nil end
    for index = 1, 8 do spare[index] = index end
  end
end
return sum
]]
for _, change in ipairs {
  "t[#t + 1] = 9",
  "t[8] = nil",
  "t[8] = 0.5",
  "t[8.0] = 80",
  "table.insert(t, 9)",
  "table.insert(t, 1, 9)",
  "table.remove(t)",
  "table.remove(t, 1)",
  "rawset(t, 9, 9)",
  "table.move(t, 1, 8, 2)",
  "t[10] = 10 t[9] = 9",
  "for index = 8, 1, -1 do t[index] = nil end t.name = turn",
  "for index = 9, 20 do t[index] = index end",
  "setmetatable(t, { __index = { [9] = 90 } })",
  "setmetatable(t, t == list and { __len = function() return 1000 end } or nil)",
} do
  print(change, load((template:gsub("CHANGE", change)))())
end

-- A store into a hole asks `__newindex`, and one over an item does not.
local asked, slots = 0, { 1, 2, 3, 4 }
setmetatable(slots, { __newindex = function(t, index, value) asked = asked + 1 rawset(t, index, value) end })
local values = { [false] = true }
for turn = 1, 3000 do slots[turn % 4 + 1] = values[turn > 2900 and turn % 3 == 0] end
print(asked)

-- A stack that is emptied and refilled.
local stack, sum = {}, 0
for turn = 1, 600 do
  for item = 1, turn % 9 do stack[#stack + 1] = item end
  while #stack > turn % 4 do
    sum = sum + stack[#stack] * #stack
    stack[#stack] = nil
  end
end
print(sum, #stack)
