-- `type`, `tostring` and `print`.
print(type(nil), type(true), type(1), type(1.5), type(""), type({}), type(print), type(function() end), type(io.stdout), type((coroutine.running())))
print(pcall(type)) print(pcall(tostring))
print(tostring(nil), tostring(false), tostring(-7), tostring(1e15), tostring(-1.5e-7), tostring(100.0), _VERSION)
for _, value in ipairs { {}, function() end, coroutine.create(print) } do
  print(tostring(value):match("^(%a+): 0x%x+$"), tostring(value) == tostring(value))
end
local a, b = {}, {}
print(tostring(a) ~= tostring(b))
print()
tostring = nil
print("print does not use the global tostring", 1)
