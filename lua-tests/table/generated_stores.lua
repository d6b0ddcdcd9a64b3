-- The border, and the order of a list's keys, after generated sequences of stores. The manual leaves both open, but
-- programs lean on the reference's choices. Each line sums up 150 tables.
local seed = 1
local function random(n)
  seed = seed * 6364136223846793005 + 1442695040888963407
  return (seed >> 33) % n + 1
end
local function usually() return random(4) > 1 or nil end
local function add_fields(t) for i = 1, random(4) do t["field" .. i] = true end end
local function punch_holes(t, n) for _ = 1, random(3) do t[random(n)] = nil end end

local function check(name, has_known_order, build)
  local borders, order = 0, 0
  for round = 1, 150 do
    local t = {}
    t = build(t, random(round % 2 == 0 and 12 or 70)) or t
    borders = (borders * 131 + #t) % 1000000007
    for key in pairs(has_known_order and t or {}) do order = (order * 131 + key) % 1000000007 end
  end
  print(name, borders, order)
end

check("at random", false, function(t, n) for _ = 1, random(n) do t[random(n)] = true end end)
check("forward with gaps", false, function(t, n) for i = 1, n do t[i] = usually() end end)
check("backward with gaps", false, function(t, n) for i = n, 1, -1 do t[i] = usually() end end)
check("backward", true, function(t, n) for i = n, 1, -1 do t[i] = true end end)
check("shuffled", true, function(t, n)
  local keys = {}
  for i = 1, 1 << n % 7 do
    local j = random(i)
    keys[i] = keys[j]
    keys[j] = i
  end
  for _, key in ipairs(keys) do t[key] = true end
end)
check("stored, then holes", true, function(t, n)
  for i = 1, n do t[i] = true end
  punch_holes(t, n)
end)
check("inserted, then holes", true, function(t, n)
  for _ = 1, n do table.insert(t, true) end
  punch_holes(t, n)
end)
check("a record, at random", false, function(t, n)
  add_fields(t)
  for _ = 1, random(n) do t[random(n)] = true end
end)
check("a record, with gaps", false, function(t, n)
  add_fields(t)
  for i = 1, n do t[i] = usually() end
end)
check("a constructor, then at random", false, function(_, n)
  local t = { table.unpack({ 1, usually(), 3, usually(), 5, usually() }, 1, random(6)) }
  for _ = 1, random(4) do t[random(n)] = true end
  return t
end)
