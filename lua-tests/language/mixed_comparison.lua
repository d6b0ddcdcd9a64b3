-- An integer and a float compare by their exact values, with no rounding of either.
local max, min = math.maxinteger, math.mininteger
for _, pair in ipairs {
  { 1, 1.0 }, { 1, 1.5 }, { -1, -1.5 }, { 0, -0.0 }, { (1 << 53) + 1, 2.0 ^ 53 }, { -(1 << 53) - 1, -2.0 ^ 53 },
  { max, 2.0 ^ 63 }, { min, -2.0 ^ 63 }, { min + 1, -2.0 ^ 63 }, { max, math.huge }, { min, -math.huge }, { 0, 0 / 0 },
} do
  local i, f = pair[1], pair[2]
  print(i, i == f, i < f, i <= f, f < i, f <= i)
end
print("a" < "b", "a" < "ab", "" < "a", "Z" < "a", "a\0b" < "a\0c", "a" < "a\0", "\200" > "z", "10" < "9", "1" == 1)
