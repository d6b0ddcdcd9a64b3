local log = {}
local function deep(n, ...)
  if n > 0 then return (deep(n - 1, ...)) end
  return #{ coroutine.yield(...) }
end
local outer = coroutine.wrap(function(...)
  local inner = coroutine.create(deep)
  log[#log + 1] = select("#", assert(coroutine.resume(inner, 8, ...)))
  log[#log + 1] = select(2, assert(coroutine.resume(inner, coroutine.yield(...))))
  return ("x"):rep(60):byte(1, -1)
end)
local yielded = select("#", outer(("x"):rep(30):byte(1, -1)))
local returned = select("#", outer(("x"):rep(90):byte(1, -1)))
local parked = coroutine.create(function()
  local _ <close> = setmetatable({}, { __close = function() log[#log + 1] = "closed" .. #log end })
  coroutine.yield()
end)
assert(coroutine.resume(parked))
assert(coroutine.close(parked))
return yielded .. " " .. returned .. " " .. table.concat(log, " ")
