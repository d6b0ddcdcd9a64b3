-- `sort` orders every input, by `<` or by a function.
local function check(t, before)
  local sum = 0
  for _, value in ipairs(t) do sum = sum + value end
  table.sort(t, before)
  for i, value in ipairs(t) do
    assert(i == 1 or not (before or function(a, b) return a < b end)(value, t[i - 1]))
    sum = sum - value
  end
  return sum == 0
end
for _, shape in ipairs { "i", "-i", "1", "i % 2", "i * 7919 % 101", "math.abs(i - 50)", "i % 3 == 0 and i / 2 or i" } do
  local make, good = load("local i = ... return " .. shape), true
  for _, n in ipairs { 0, 1, 2, 3, 4, 7, 20, 150 } do
    local up, down = {}, {}
    for i = 1, n do up[i], down[i] = make(i), make(i) end
    good = good and check(up) and check(down, function(a, b) return a > b end)
  end
  print(shape, good)
end
local words = { "pear", "Fig", "apple", "", "app", "\255", "10", "9" }
table.sort(words)
print(("%q"):format(table.concat(words, " ")))
local mt = { __lt = function(a, b) return a[1] < b[1] end }
local boxes = { setmetatable({ 2 }, mt), setmetatable({ 3 }, mt), setmetatable({ 1 }, mt) }
table.sort(boxes)
print(boxes[1][1], boxes[2][1], boxes[3][1])
print(pcall(table.sort, { 1, "x" })) print(pcall(table.sort, { 1, 2 }, 3)) print(pcall(table.sort, { 1, 2 }, function() error("stop", 0) end))
print(pcall(table.sort, { 1, 2, 3, 4, 5 }, function() return true end))
