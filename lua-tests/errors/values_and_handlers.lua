-- Any value can be an error, and a handler runs where it was raised.
local object = {}
print(select(2, pcall(error, object)) == object, pcall(error))
print(pcall(error, 42)) print(pcall(error, false)) print(pcall(function() error(1.5) end))
print(pcall(pcall, error, "inner")) print(pcall(pcall)) print(pcall(nil)) print(pcall(xpcall, print))
print(xpcall(function(...) return ... end, print, 1, nil, 3))
print(xpcall(error, function(...) return select("#", ...), "dropped" end, "x"))
print(xpcall(error, function() end, "x"))
print(xpcall(function() local secret = "visible" error() end, function() return (select(2, debug.getlocal(3, 1))) end))
print(xpcall(function() return pcall(error, "caught inside") end, function() return "not called" end))
print(xpcall(error, function(problem) return select(2, pcall(error, problem .. " twice", 0)) end, "raised"))
local tries = 0
print(xpcall(error, function(problem) tries = tries + 1 if tries < 3 then error(problem .. "+", 0) end return problem end, "x"))
print(xpcall(nil, function(problem) return "handled: " .. problem end))
