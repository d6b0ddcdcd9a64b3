-- Rounding gives an integer when one fits.
for _, x in ipairs { 3, 3.0, 3.7, -3.7, -0.0, -0.2, 2 ^ 53, 2 ^ 63, -2 ^ 63, 1e100, math.huge, math.mininteger, "2.5" } do
  print(x, math.floor(x), math.ceil(x), math.abs(x), math.tointeger(x), math.modf(x))
end
for _, pair in ipairs { { 7, 3 }, { -7, 3 }, { 7, -3 }, { 7.5, 2 }, { -6.0, 2 }, { 1, math.huge }, { math.mininteger, -1 }, { 1, 0 } } do
  print(pcall(math.fmod, pair[1], pair[2]))
end
print(math.type(1), math.type(1.0), math.type("1"), math.tointeger({}), pcall(math.type))
