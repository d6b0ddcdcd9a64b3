-- Consecutive integer keys outside the array, going up or down, agree with a model that has only
-- string keys, however their runs are broken, deleted and filled again.

math.randomseed(7)
for _, first in ipairs { 1, 500, -20, math.maxinteger - 30, math.mininteger + 30 } do
  local t, model, key, step, count = {}, {}, first, 1, 0
  for turn = 1, 600 do
    local choice = math.random(40)
    if choice == 1 then step = -step end
    if choice == 2 then key = first + math.random(-90, 90) end
    if choice == 3 then t["name" .. turn] = false end
    key = key + step
    t[key], model["k" .. key] = turn, turn
    local near = key + math.random(-12, 12)
    assert(t[near] == model["k" .. near])
    if choice > 15 then t[near], model["k" .. near] = nil, nil end
  end
  for k, v in next, t do
    if v then
      assert(model["k" .. k] == v and t[k] == v)
      t[k], model["k" .. k], count = nil, nil, count + 1
    end
  end
  print(count, next(model))
end

local queue, sum = { head = 1, tail = 0 }, 0
for i = 1, 1000 do
  queue.tail = queue.tail + 1
  queue[queue.tail] = i
  if i > 50 then
    sum = sum + queue[queue.head]
    queue[queue.head], queue.head = nil, queue.head + 1
  end
end
print(sum, queue[950], queue[951], queue[1000], queue[1001])

-- A float that is whole finds the same slot, and reaches a metamethod as it was.
local seen = {}
local list = setmetatable({ [0] = "zero", "one", "two" }, { __index = function(_, key) return key end })
for turn = 1, 3 do
  for key = -1, 3, 0.5 do seen[#seen + 1] = list[key] end
  list[0.0], list[2.0] = "z" .. turn, nil
end
print(table.concat(seen, " "))
