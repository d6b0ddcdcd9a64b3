-- A length is stored in a field that a path which never runs takes for a float.
local function weight(o) if o.scaled then return o.x * 0.5 end return 1 end
local a, b, c = {x = 0, scaled = false}, {x = false, scaled = false}, {x = 1.5, scaled = true}
local function run(a, b, c, words)
  local sum = 0
  for i = 1, 10000 do
    local n = #words[i % 3 + 1]
    a.x = n
    b.x = false
    sum = sum + n + weight(a) + weight(c)
  end
  return sum
end
print(run(a, b, c, {"a", "bb", "ccc"}))
