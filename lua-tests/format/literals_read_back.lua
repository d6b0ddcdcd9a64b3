-- `%q` writes what the compiler reads as the same value, and `%p` tells objects apart.
local bytes = {}
for byte = 0, 255 do bytes[#bytes + 1] = string.char(byte) .. "1" end
for _, value in ipairs { table.concat(bytes), "\r\n", 0, math.mininteger, math.maxinteger, 0.1, 1.0, -0.0, 2 ^ -1074, math.huge, -math.huge, true } do
  local literal = ("%q"):format(value)
  local back = load("return " .. literal)()
  print(#literal < 40 and literal or #literal, back == value, math.type(back))
end
print(("%q %q"):format(0 / 0, nil))
local a, b = {}, {}
print(("%p %p %8p"):format(1, nil, true), ("%p"):format(a) == ("%p"):format(a), ("%p"):format(a) == ("%p"):format(b), tostring(a) == ("table: %p"):format(a))
