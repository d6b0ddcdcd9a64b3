-- What counts as the same key.
local t, long = {}, ("x"):rep(100)
t[1.0], t[2 ^ 53], t[-0.0], t[0.5], t["1"], t[long], t[true], t[false], t[print] = 1, 2, 3, 4, 5, 6, 7, 8, 9
print(t[1], t[1 << 53], t[0], t[1 / 2], t[tostring(1)], t[("x"):rep(50) .. ("x"):rep(50)], t[1 == 1], t[1 == 2], t[print])
print(t[(1 << 53) + 1], t[nil], t[0 / 0], t[{}], math.type((next({ [3.0] = true }))))
t[2 ^ 63], t[math.maxinteger], t[math.mininteger], t[math.huge] = "float", "max", "min", "inf"
print(t[2 ^ 63], t[math.maxinteger], t[-2 ^ 63], t[1 / 0])
for length = 39, 42 do
  local key = ("k"):rep(length)
  print(load("local t = { " .. key .. " = ... } return t." .. key .. ", t[('k'):rep(" .. length .. ")]")(length))
end
print(pcall(function() t[nil] = 1 end))
print(pcall(function() t[0 / 0] = nil end))
