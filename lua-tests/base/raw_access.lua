-- The raw functions ignore metamethods.
local function refuse() error("a metamethod ran") end
local mt = { __index = refuse, __newindex = refuse, __len = refuse, __eq = refuse }
local a, b = setmetatable({ 1, 2 }, mt), setmetatable({}, mt)
print(rawget(a, "x"), rawequal(rawset(a, "x", 1), a), rawget(a, "x"), rawget(a, 2.0), rawlen(a), rawlen("abc"), rawequal(a, b), rawequal(1, 1.0))
print(pcall(rawget, "s", 1)) print(pcall(rawget, a)) print(pcall(rawset, a, 1)) print(pcall(rawset, a, nil, 1))
print(pcall(rawlen, 1)) print(pcall(rawequal, 1))
print(pcall(setmetatable, 1, {})) print(pcall(setmetatable, {}, 1)) print(pcall(getmetatable))
print(getmetatable(1), getmetatable(setmetatable(a, nil)), getmetatable("").__index == string)
