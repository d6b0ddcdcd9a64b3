-- Loops made of jumps: entered in the middle, overlapping, left from deep inside, and with captured locals.
local function two_entries(limit, skips)
  local n, sum = 0, 0
  if skips then goto middle end
  ::top::
  sum = sum + n
  ::middle::
  n = n + 1
  if n == limit - 5 then sum = sum + 0.5 end
  if n < limit then goto top end
  return sum
end
print(two_entries(3000, false), two_entries(3000, true), two_entries(1, true))

local function machine(limit)
  local n, a, b, c = 0, 0, 0, 0
  ::first::
  n, a = n + 1, a + 1
  if n % 5 == 0 then goto third end
  ::second::
  n, b = n + 1, b + a % 3
  if n % 3 == 0 then goto first end
  ::third::
  n, c = n + 1, c + b % 7
  if n > limit then return a, b, c end
  if n % 2 == 0 then goto second end
  goto first
end
print(machine(10000))

local getters, n = {}, 0
do
  ::again::
  local own = n
  if n % 1000 == 0 then getters[#getters + 1] = function() return own end end
  own, n = own * 2, n + 1
  if n <= 3000 then goto again end
end
print(getters[1](), getters[2](), getters[3](), getters[4]())

local function search(target)
  local visits = 0
  for row = 1, 60 do
    for _, column in ipairs { 1, 2, 3, 4, 5, 6 } do
      local depth = 0
      repeat
        local product = row * column * depth
        depth, visits = depth + 1, visits + 1
        if product == target then goto found end
        if product % 11 == 10 then goto next_row end
      until product > 500 or depth == 9
    end
    ::next_row::
  end
  do return "absent", visits end
  ::found::
  return "found", visits
end
for _, target in ipairs { -1, -1, 59 * 7, 0 } do print(search(target)) end
