-- Operators that are hot on small positive integers then meet every pair of edge values, as variables and as constants.
local edges = { 0, 1, -1, 2, 3, -3, 7, 63, 64, -64, 1000, (1 << 31) - 1, 1 << 32, (1 << 53) + 1, (1 << 62) + 1, math.maxinteger - 1, math.maxinteger, math.mininteger + 1, math.mininteger }
local function digest(f, seconds)
  local hash, errors = 0, 0
  for turn = 1, 1200 do hash = hash + f(turn, turn % 5 + 1) end
  for _, b in ipairs(seconds) do
    for _, a in ipairs(edges) do
      local ok, result = pcall(f, a, b)
      if ok then hash = (hash ~ hash >> 29) * 1000003 + result else errors = errors + 1 end
    end
  end
  return hash, errors
end
for _, operator in ipairs { "+", "-", "*", "//", "%", "<<", ">>", "&", "|", "~" } do
  print(operator, digest(load("local a, b = ... return a " .. operator .. " b"), edges))
end
for _, operator in ipairs { "//", "%", "*", "<<", ">>" } do
  local hash = 0
  for _, constant in ipairs(edges) do
    if constant ~= 0 then hash = hash * 31 + digest(load(("local a = ... return a %s %q"):format(operator, constant)), { 0 }) end
  end
  print(operator .. " constant", hash)
end
print("negate", digest(function(a) return -a end, { 0 }))
print("abs", digest(function(a) return math.abs(a) end, { 0 }))
print("offsets", digest(function(a, b) return (a + 1 < b and 1 or 0) + (a - 1 + 2 > a and 2 or 0) + (a + math.maxinteger + 2) end, edges))
