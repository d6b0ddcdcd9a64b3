-- Upvalues can be read, written, compared and joined.
local a, b = 1, 2
local function first() return b, a end
local function second() return a end
print(debug.getupvalue(first, 1)) print(debug.getupvalue(first, 2)) print(debug.getupvalue(first, 3)) print(debug.getupvalue(print, 1))
print(debug.setupvalue(second, 1, 10), a, first())
print(debug.upvalueid(first, 2) == debug.upvalueid(second, 1), debug.upvalueid(first, 1) == debug.upvalueid(second, 1), type(debug.upvalueid(first, 1)), debug.upvalueid(first, 3))
debug.upvaluejoin(second, 1, first, 1)
b = 20
print(second(), a, pcall(debug.upvaluejoin, second, 2, first, 1))
local function scoped() local x local function get() return x end return get, debug.upvalueid(get, 1) end
local get, while_open = scoped()
print(debug.upvalueid(get, 1) == while_open)
print(debug.getregistry()._LOADED == package.loaded, debug.getuservalue(io.stdout, 1), debug.getuservalue(1))
