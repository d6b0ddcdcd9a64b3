-- Every digit of a float past 2^64.
for _, value in ipairs { 2.0 ^ 64, 2.0 ^ 64 + 4096, 2.0 ^ 84, 1e22, 1e27, -1e100, 1.7976931348623157e308 } do
  print(("%.0f %#.0f %.2f"):format(value, value, value))
end
