-- Bitwise operators work on integers, and on floats that denote one.
local one, minus = 1, -1
print(0xF0 & 0x3C, 0xF0 | 0x3C, 0xF0 ~ 0x3C, ~0, ~minus)
for _, n in ipairs { 0, 1, 63, 64, 65, -1, -63, -64, math.mininteger, math.maxinteger } do
  print(n, one << n, minus << n, minus >> n)
end
print(2.0 | 1, 16.0 >> 1.0, ~5.0, 2 ^ 53 | 0)
for _, bad in ipairs { 1.5, 2 ^ 63, math.huge, "3", "x", {}, true } do
  print(pcall(function() return bad | 1 end))
end
