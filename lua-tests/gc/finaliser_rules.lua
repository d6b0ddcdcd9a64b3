-- Which objects are finalised, and what a finaliser may do.
local function drop(f) f() collectgarbage() end
drop(function() local mt = {} setmetatable({}, mt) mt.__gc = function() print("added too late") end end)
drop(function() local mt = { __gc = true } local _ = setmetatable({}, mt) mt.__gc = function() print("looked up when it runs") end end)
drop(function() setmetatable(setmetatable({}, { __gc = function() print("metatable removed") end }), nil) end)
drop(function() setmetatable({}, { __gc = function() error("is only a warning") end }) end)
drop(function() setmetatable({}, { __gc = function() print("may not collect:", not collectgarbage("count")) end }) end)
drop(function() setmetatable({}, { __gc = function() print("may resume:", coroutine.wrap(coroutine.yield)(1)) end }) end)
coroutine.wrap(drop)(function() setmetatable({}, { __gc = function() print("may not yield:", pcall(coroutine.yield)) end }) end)
drop(function() coroutine.wrap(function() local _ <close> = setmetatable({}, { __close = print }) coroutine.yield() end)() end)
first = setmetatable({}, { __gc = function() print("at exit, last") end })
second = setmetatable({}, { __gc = function() print("at exit, first") end })
print("end of script")
