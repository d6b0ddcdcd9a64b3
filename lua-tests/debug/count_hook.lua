-- A count hook can stop an endless loop, and belongs to one thread.
local function stop() error("out of time", 0) end
for _, source in ipairs { "while true do end", "::a:: goto a", "for i = 1, math.huge do end", "local function f() return f() end f()" } do
  local co = coroutine.create(load(source))
  debug.sethook(co, stop, "", 100)
  print(debug.gethook(), debug.gethook(co) == stop, coroutine.resume(co))
end
local ticks = 0
debug.sethook(function() ticks = ticks + 1 end, "", 100)
for _ = 1, 10000 do end
debug.sethook()
print(ticks >= 100 and ticks <= 120)
local co = coroutine.create(function() local x = 1 end)
debug.sethook(co, coroutine.yield, "l")
print(coroutine.resume(co))
