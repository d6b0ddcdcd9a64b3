-- Every value of a type other than table and userdata shares one metatable.
debug.setmetatable(0, { __index = math, __call = function(a, b) return a * b end, __len = function(n) return #tostring(n) end })
print((2.5):floor(), (3)(4), #1000, getmetatable(1.5) == getmetatable(1))
debug.setmetatable(0, nil)
print(pcall(function() return (1).x end))
debug.setmetatable(nil, { __index = function(_, key) return key end, __add = function() return "nil sum" end })
local nothing
print(nothing.field, nothing + 1)
debug.setmetatable(nil, nil)
debug.setmetatable(print, { __concat = function(f, g) return function(x) return f(g(x)) end end })
print((string.upper .. string.reverse)("abc"))
debug.setmetatable(true, { __lt = function(a, b) return not a and b end, __eq = function() return true end })
print(false < true, true == false)
debug.setmetatable(coroutine.running(), { __index = coroutine })
print(coroutine.create(print):status())
local methods = getmetatable("").__index
getmetatable("").__index = function(s, key) return math.type(key) and methods.sub(s, key, key) or methods[key] end
print(("abc")[2], ("abc"):upper())
