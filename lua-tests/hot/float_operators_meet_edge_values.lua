-- Expressions that are hot on ordinary floats, or on a mixture with integers, then meet zeros, infinities, NaN and huge integers.
local edges = { 0.0, -0.0, 0, 0.5, -0.5, -3, 3.0, 5e-324, 2.2250738585072014e-308, 1e308, 2^53, (1 << 53) + 1, 2^62, 2^63, -2^63, math.maxinteger, math.mininteger, 1 / 0, -1 / 0, 0 / 0 }
local function bits(value)
  if value ~= value then return 1 end
  if math.type(value) == "float" then return string.unpack("i8", string.pack("d", value)) ~ 2 end
  return math.type(value) and value or value and 3 or 4
end
local warm_ups = { { 1.5, 2.5 }, { 3, 2.5 }, { 3, 1.5, 2 } }
for _, expression in ipairs {
  "a + b", "a - b", "a * b", "a / b", "a % b", "a // b", "a ^ 2", "-a", "a + 0", "a * 1", "a * 0", "0 - a", "a / 4", "a / 0x1p1023", "a / 0x1p-1074",
  "a // 1", "a % 1", "a % -2", "a * b + a", "a < b", "a <= b", "not (a > b)", "a == b", "a ~= a", "a == 3", "a < 9007199254740993", "a >= 0x1p63",
  "math.floor(a)", "math.ceil(a)", "math.abs(a)", "math.sqrt(a)", "math.max(a, b)", "math.min(a, b, 0)", "a // 1 | 0", "({ 1, 2, 3 })[a]",
} do
  local hashes = {}
  for index, usual in ipairs(warm_ups) do
    local f, hash = load("return function(a, b) return " .. expression .. " end")(), 0
    for turn = 1, 600 do f(usual[turn % #usual + 1], usual[2]) end
    for _, b in ipairs(expression:find("%f[%w]b%f[%W]") and edges or { 0 }) do
      for _, a in ipairs(edges) do
        local ok, result = pcall(f, a, b)
        hash = (hash ~ hash >> 29) * 1000003 + (ok and bits(result) or 5)
      end
    end
    hashes[index] = hash
  end
  assert(hashes[1] == hashes[2] and hashes[2] == hashes[3], expression)
  print(expression, hashes[1])
end
