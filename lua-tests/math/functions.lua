-- The transcendental functions, to a precision on which C libraries agree.
local function show(...)
  local row = {}
  for i, x in ipairs { ... } do row[i] = math.type(x):sub(1, 1) .. ("%.10g"):format(x) end
  print(table.concat(row, " "))
end
show(math.sqrt(16), math.sqrt(2), math.sqrt("9"), math.exp(0), math.exp(1), math.log(1), math.log(10), math.log(0))
show(math.log(81, 3), math.sin(1), math.cos(1), math.tan(1), math.asin(1), math.acos(0.5), math.deg(math.pi), math.rad(90))
show(math.atan(1), math.atan(1, -1), math.atan(-1, -1), math.atan(0, 0), math.atan(1, 0))
print(math.log(2 ^ 29, 2) == 29, math.log(1000, 10) == 3, math.sqrt(-1) ~= math.sqrt(-1), pcall(math.sin, "x"))
