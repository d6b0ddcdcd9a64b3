-- `__tostring`, `__name`, `__metatable` and `__pairs`.
print(setmetatable({}, { __tostring = function() return "custom" end }))
print(pcall(tostring, setmetatable({}, { __tostring = function() return {} end })))
local named = setmetatable({}, { __name = "Widget" })
print(tostring(named):match("^Widget: ") ~= nil, tostring(setmetatable({}, { __name = 1 })):match("^table: ") ~= nil)
print(pcall(function() return named + 1 end))
print(pcall(function() return named < 1 end))
print(pcall(string.rep, named))
local locked = setmetatable({}, { __metatable = false })
print(getmetatable(locked), type(debug.getmetatable(locked)), pcall(setmetatable, locked, nil))
local view = setmetatable({}, { __pairs = function() return next, { "seen" }, nil, "dropped" end })
for key, value in pairs(view) do print(key, value) end
print(select("#", pairs(view)))
