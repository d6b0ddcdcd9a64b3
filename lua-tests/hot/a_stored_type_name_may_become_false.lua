-- A field that held the result of `type` may be overwritten by a value that has no payload.
local t = { kind = "none" }
local values = { 1, "a", 2, 2.5 }
local function id(x) return x end
local function is_number(v, skip)
  t.kind = type(v)
  if skip then t.kind = false end
  return t.kind == "number"
end
local n = 0
for i = 1, 10000 do
  if is_number(id(values[i % 4 + 1]), id(i % 3 == 0)) then n = n + 1 end
end
print(n)
