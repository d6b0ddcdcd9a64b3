-- The source of format_1.chunk, which has every instruction, operator and kind of constant.
-- The chunk stands for those that users have saved, so it is never compiled again.
local a, b, nothing, neither = 7, 2
print(a + b, a - b, a * b, a % b, a ^ b, a / b, a // b, a & b, a | b, a ~ b, a << b, a >> b)
print(-a, ~a, not a, #"four", a == b, a < b, b <= a, nothing == nil, neither, true, -2.5, 1 << 40)

local counter = { count = 0, step = 2, "first", [a] = "seventh" }
function counter:add(...)
  for _, amount in ipairs { ... } do self.count = self.count + amount * self.step end
  return math.abs(self.count)
end
total = counter:add(-1, -2, -3)
print(total .. ":" .. counter[1] .. ":" .. counter[a])

local closures = {}
for i = 1, 3 do
  closures[i] = function() i = i * 10 return i end
end
print(closures[2](), closures[2](), closures[3]())

while b < a do
  local _ <close> = setmetatable({}, { __close = function() print("closed at", b) end })
  b = b + 3
  if nothing then break end
end
print(pcall(function() return nothing.field end))
