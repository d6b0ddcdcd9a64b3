-- Integer keys behave the same in the array part and outside it.
local N = 200
local function check(label, t)
  local count, sum = 0, 0
  for key, value in pairs(t) do assert(key == value and t[key + 0.0] == value) count, sum = count + 1, sum + value end
  local border = #t
  print(label, count, sum, (border == 0 or t[border] ~= nil) and t[border + 1] == nil)
end
local function fill(first, last, step, t) t = t or {} for i = first, last, step do t[i] = i end return t end
check("upward", fill(1, N, 1)) check("downward", fill(N, 1, -1)) check("from below", fill(-5, N, 1))
check("evens, then odds", fill(1, N, 2, fill(2, N, 2)))
print(#fill(N, 1, -1), #fill(1, N, 2, fill(2, N, 2)))
local t = fill(1, N, 1)
for i = 1, N - 1 do t[i] = nil end
check("last only", t)
check("then sparse", fill(1000, 100000, 1000, t))
check("refilled", fill(1, N, 1, t))
local holes = setmetatable(fill(1, 8, 1), { __index = function(_, i) return -i end, __newindex = function(_, i) print("hole", i) end })
local function sum() local total = 0 for i = 1, 8 do total = total + holes[i] end return total end
for _ = 1, 50 do sum() end
holes[4] = nil
holes[4] = 4
print(sum())
