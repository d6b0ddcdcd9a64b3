-- The loop of an inlined function is translated twice: once it stores integers, and once tables.
local sink, TABLE = { v = 0 }, {}
local function put(x, n)
  local v = 0
  for _ = 1, n do sink.v, v = v, x end
end
local function run()
  local s, x = 0, 8
  for _ = 1, 3 do
    put(x, 2)
    s, x = s + 0.5, TABLE
  end
  return s
end
local sum = 0
for i = 1, 10000 do
  if i % 1000 == 0 then
    sink.v = 0
    collectgarbage()
  end
  sum = sum + run()
end
print(sum, sink.v == TABLE)
