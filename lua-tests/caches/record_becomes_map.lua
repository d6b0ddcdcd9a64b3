-- A table keeps its contents and its hot sites while it grows into a map and shrinks again.
local t, twin = { x = 0, y = 0 }, { x = 0, y = 0 }
local function step(o) o.x = o.x + 1 o.y = o.y + o.x end
local function count(o) local n = 0 for _ in pairs(o) do n = n + 1 end return n end
for i = 1, 600 do
  t["key" .. i], t[i * 3], t[i + 0.5] = i, i, i
  step(t) step(twin)
end
print(t.x, t.y, twin.y, count(t), count(twin), t.key1, t.key600, twin.key1)
for i = 1, 600 do
  t["key" .. i], t[i * 3], t[i + 0.5] = nil, nil, nil
  t["passing" .. i] = true
  step(t)
  t["passing" .. i] = nil
end
collectgarbage()
step(t)
print(t.x, t.y, count(t), t.key1)
