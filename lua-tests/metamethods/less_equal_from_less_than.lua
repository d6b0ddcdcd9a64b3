-- Without `__le`, `a <= b` is `not (b < a)`, as in Lua 5.3 and the usual builds of 5.4.
local meta = {}
local function box(n) return setmetatable({ n = n }, meta) end
local function weight(x) return type(x) == "table" and x.n or x end
function meta.__lt(a, b)
  io.write("(", weight(a), " < ", weight(b), ") ")
  if coroutine.isyieldable() then coroutine.yield() end
  return weight(a) < weight(b) and "yes" or nil
end

local function compare_all()
  print(box(1) <= box(2), box(2) <= box(2), box(3) <= box(2))
  print(box(1) >= box(2), 1 <= box(2), box(3) <= 2)
  if box(1) <= box(2) then print "taken" end
  if not (box(3) <= box(2)) then print "not taken" end
  return true
end
compare_all()
local resume = coroutine.wrap(compare_all)
repeat until resume()

print(box(9) <= setmetatable({}, { __le = function() return "either operand's __le comes first" end }))
print(pcall(function() return {} <= {} end))

debug.setmetatable(0, { __lt = error })
print(1 <= 2, 2.5 <= 1)
debug.setmetatable(0, nil)
