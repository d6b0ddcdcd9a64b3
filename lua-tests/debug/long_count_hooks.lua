-- A count hook with a long period fires as often as one with a period of 1 says that it should.

local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
local function pack(...) return select("#", ...), ... end
local function work()
  local list = {}
  for i = 1, 3000 do list[i] = pack(i, i % 3 == 0 and i or nil) end
  local i = 0
  while i < 3000 do i = i + (list[i + 1] or 1) end
  for _, item in ipairs(list) do i = i + item end
  pcall(error, coroutine.wrap(fib)(10))
  return fib(17)
end

local function firings(period)
  -- The reference would count the instructions of a hook that is written in Lua.
  local position = string.rep(" ", 1000000):gmatch "()"
  debug.sethook(position, "", period)
  work()
  debug.sethook()
  return position() - 1
end

local instructions = firings(1)
for _, period in ipairs { 99, 100, 137, 1000, 10000 } do
  print(period, math.abs(firings(period) - instructions // period) <= 1)
  -- Long enough with no hook for the counting to end.
  for _ = 1, 30 do work() end
end

-- It stops a loop that makes no call, in a function that was first called under it.
debug.sethook(function() error("stopped", 0) end, "", 5000)
print(pcall(load "local n = 0 while true do n = n + 1 end"))
debug.sethook()
