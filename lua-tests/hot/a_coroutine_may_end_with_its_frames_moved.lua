-- A coroutine whose frames grow under a native's request ends while compiled code waits for it.
local resume, create = coroutine.resume, coroutine.create
local padding = "local x = 0 " .. ("x = x + 1 "):rep(800)   -- too large to compile
local interpreted = load("local gsub, b = string.gsub, function() end return function(grow) " .. padding ..
  "if grow then gsub('a', 'a', b) end return 1 end")()      -- the callback is the fourth frame
local function body(grow)
  local s = 0
  for i = 1, 30 do s = s + i * i % 7 end
  return s + interpreted(grow)
end
local function first(grow)
  local n = 0
  for i = 1, 20 do n = n + i end
  resume(create(body), grow, 2, 3, 4, 5)  -- five values: left to the interpreter
  return "first"
end
local function second(grow)
  local n = 0
  for i = 1, 20 do n = n + i end
  resume(create(body), grow, 2, 3, 4, 5)
  return "second"
end
local step = load("local first, second = ... return function(grow) " .. padding ..
  "local a = first(grow) coroutine.wrap(os.clock)() local b = second(false) return a, b end")(first, second)   -- the wrap goes through the driver
local bad = 0
for i = 1, 12000 do
  local a, b = step(i > 9000 and i % 10 == 0)
  if a ~= "first" or b ~= "second" then bad = bad + 1 if bad < 3 then print(i, a, b) end end
end
print("bad", bad)
