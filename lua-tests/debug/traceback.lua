-- Tracebacks name each frame, mark tail calls and skip the middle of a long stack.
local function traced(f) print(select(2, coroutine.wrap(xpcall)(f, debug.traceback))) end
local object = setmetatable({}, { __index = function() error("in a metamethod") end })
local holder = {}
function holder.field() return object.x + 1 end
function holder:method() holder.field() end
function global() holder:method() end
local function tail() return global() end
traced(function() tail() end)
traced(function() table.sort({ 1, 2 }, function() local x = nil + 1 end) end)
local function deep(n) if n == 0 then error("deep") end deep(n - 1) end
traced(function() deep(30) end)
local co = coroutine.create(function() pcall(coroutine.yield) end)
print(debug.traceback(co, "not started"))
coroutine.resume(co)
print(debug.traceback(co)) print(debug.traceback(co, 12, 1))
print(debug.traceback(holder) == holder, debug.traceback("beyond", 100))
