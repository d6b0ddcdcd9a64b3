-- Tables that hot code need not allocate are the same tables, with the same links, when something sees them.
local LAST = 3000
local function values(usual, odd)
  local list = {}
  for turn = 1, LAST do list[turn] = turn == LAST - 1 and odd or usual end
  return list
end

local seen
local spy = setmetatable({}, { __add = function(a, b) seen = select(2, debug.getlocal(2, 2)) return 0 end })
local function ring(amount)
  local a = { size = 1 }
  local b = { a, a, size = 2 }
  a.next, b.next = b, a
  local total = a.next.size + amount
  b[1].size = 50
  return total + a.size + b[2].size
end
local sum = 0
for _, amount in ipairs(values(1, spy)) do sum = sum + ring(amount) end
print(sum, seen.next.next == seen, seen.next[1] == seen, seen.next[2] == seen, seen.size)

-- One of two tables is chosen, and then changed through the other name.
sum = 0
for turn = 1, LAST do
  local left, right = { n = 1 }, { n = 2 }
  local chosen = turn % 3 == 0 and left or right
  chosen.n = chosen.n + 10
  sum = sum + left.n * 100 + right.n + (chosen == left and 1 or 0) + (left == right and 1000 or 0)
end
print(sum)

-- A table from before the loop is changed in it, and swapped with another.
local function swap(amounts)
  local a, b = { n = 0 }, { n = 1 }
  local first = a
  for _, amount in ipairs(amounts) do
    a.n = a.n + b.n % 7 + amount
    a, b = b, a
  end
  return a.n, b.n, a == first
end
print(swap(values(1, 0.5)))

-- Fields and items that are nil or false, and a metatable that comes late.
local Fallback = { __index = function(_, key) return key == 2 and 200 or 100 end }
for _, odd in ipairs { false, "nil" } do
  local inputs = values(1, odd)
  if odd then inputs[LAST - 1] = nil end
  sum = 0
  for turn = 1, LAST do
    local t = { 1, inputs[turn], first = inputs[turn] }
    t.second = inputs[turn]
    setmetatable(t, Fallback)
    sum = sum + (t.first or 7) + (t.second or 7) + (t[2] or 7) + t[3]
  end
  print(sum)
end

-- A table as a key, and one with a finaliser that nothing else ever sees.
local finalised, Plain, Finalised = 0, {}, {}
function Finalised:__gc() finalised = finalised + self.weight end
local function churn(classes)
  local total = 0
  for turn, class in ipairs(classes) do
    local key = setmetatable({ weight = turn }, class)
    local map = { [key] = 1 }
    total = total + map[key] + (map[{}] or 0)
  end
  return total
end
print(churn(values(Plain, Finalised)))
collectgarbage()
print(finalised)
