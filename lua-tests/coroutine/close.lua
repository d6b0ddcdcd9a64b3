-- Closing coroutines in each state.
local function guard(action) return setmetatable({}, { __close = action }) end
local function started(f) local co = coroutine.create(f) coroutine.resume(co) return co end
local fresh = coroutine.create(print)
print(coroutine.close(fresh), coroutine.status(fresh), coroutine.close(fresh), coroutine.resume(fresh))
local failed = started(function() local _ <close> = guard(function(_, e) print("closing with", e) end) error("late", 0) end)
print("not closed yet") print(coroutine.close(failed)) print(coroutine.close(failed))
print(coroutine.close(started(function()
  local _ <close> = guard(function(_, e) print("outer sees", e) end)
  pcall(function() local _ <close> = guard(function() error("from close", 0) end) coroutine.yield() end)
  print("pcall does not catch it")
end)))
print(coroutine.close(started(function() local _ <close> = guard(function() coroutine.yield() end) coroutine.yield() end)))
local own
own = started(function() local _ <close> = guard(function() print(coroutine.status(own), pcall(coroutine.close, own)) end) coroutine.yield() end)
print(coroutine.close(own))
print(pcall(coroutine.wrap(function() local _ <close> = guard(function() print("wrap closes at once") end) error("x", 0) end)))
