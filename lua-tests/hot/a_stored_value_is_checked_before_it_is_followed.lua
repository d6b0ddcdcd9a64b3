-- `x` is a table only where it equals an item, so nothing may be loaded from it before the loop.
local box = { cur = { y = 0 } }
local function f(list, x, box)
  local s = 0
  for i = 1, #list do
    if list[i] == x then box.cur = x; s = s + box.cur.y end
  end
  return s
end
local A, B = { y = 1 }, { y = 2 }
local list = { A, B, A, B, A, B, A, B }
local s = 0
for i = 1, 2000 do s = s + f(list, i % 2 == 0 and A or B, box) end
print(s, f(list, 5, box))
