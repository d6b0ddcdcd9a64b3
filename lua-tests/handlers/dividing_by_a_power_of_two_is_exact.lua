local values = { 0, 1, -7, math.maxinteger, math.mininteger, (1 << 53) + 1 }
local floats = { -0.0, 0.1, 5e-324, 1.5e-323, 2.2250738585072014e-308, 1.7976931348623157e308, math.huge }
for _, list in ipairs { values, floats } do
  local divide = load("return function(x) return x / 1, x / 2, x / 1024, x / 0x4000000000000000 end")()
  for _, x in ipairs(list) do print(("%a %a %a %a"):format(divide(x))) end
end

local function halve(x) return x / 2 end
halve(1)
print(halve "3", halve(setmetatable({}, { __div = function(_, by) return by end })))
