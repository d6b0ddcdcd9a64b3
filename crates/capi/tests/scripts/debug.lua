local support = require "support"
local try, new, show = support.try, support.new, support.show

local first, second = "first", "second"
local function get_first(a, b, ...)
  return first
end
local function get_second() return second end

local function subject(steps, ...)
  local probe, held = new(steps), "held"
  print(steps)
  show(probe())
  return held
end
show(subject "getstack 0; getinfo Slnut; getstack 1; getinfo Slnutrf; getstack 2; getinfo Sl; getstack 9; getstack -1")
show(subject("getstack 1; getlocal 1; getlocal 3; getlocal -1; getlocal -2; getlocal 40", "extra"))
show(subject "getstack 1; pushinteger 5; setlocal 3; pushinteger 6; setlocal 40; getinfo x")
show((function() return subject "getstack 1; getinfo nt; where 0; where 1; where 2; where 9" end)())
show(subject "traceback note 0; traceback null 1")
-- A record stands for its frame, whichever thread is asked about it.
local other = coroutine.create(function(word) coroutine.yield() return word end)
coroutine.resume(other, "old")
try("on 1; getstack 1; back; getinfo Slnut; getlocal 1; pushstring new; setlocal 1", other)
show(coroutine.resume(other))
try("getinfo >SlnutfL", get_first)
try("getinfo >SuL", new "")
try("parameter 1; parameter 2; parameter 3", get_first)

try("getupvalue 1 1; getupvalue 1 2; getupvalue 2 2; getupvalue 3 1", get_first, new("", "value"), print)
try("pushstring changed; setupvalue 1 1; pushnil; setupvalue 1 2", get_first)
try("upvalueid 1 1; upvalueid 2 1; rawequal 3 4; upvaluejoin 1 1 2 1; upvalueid 1 1; rawequal 4 5; upvalueid 1 2; pointers -1", get_first, get_second)
show(first, get_first())

local function work()
  local sum = 0
  for index = 1, 2 do
    sum = sum + math.abs(index)
  end
  return get_second()
end
local function with_hook(mask, steps)
  debug.getregistry().hook = steps
  try("sethook " .. mask .. " 0; pcall 0 1 0; sethook 0 0; gethook", work)
end
with_hook(3)
with_hook(4, "getstack 0; getlocal 1; isyieldable")
with_hook(4, "getglobal type; pushnil; call 1 1; tolstring -1; error")
with_hook(4, "yield 0")
debug.getregistry().hook = nil
try("sethook 8 1000000; gethook; newthread; on -1; gethook; back; pushvalue 1; call 0 -1; sethook 0 0", debug.gethook)
debug.sethook(function() end, "cr")
try("gethook; sethook 0 0")

-- A script's hook can be put aside, put back, and called by one in C.
for _, steps in ipairs { "sethook 0 0; gc 2 0 0 0; call 0 0; restorehook", "chainhook; call 0 0; restorehook" } do
  local heard, probe = {}, new("savehook; " .. steps)
  debug.sethook(function(event, line) heard[#heard + 1] = event .. line .. ":" .. debug.getinfo(2, "l").currentline end, "l")
  probe(get_second)
  local function_, mask = debug.gethook()
  debug.sethook()
  show(table.concat(heard, " "), function_, mask)
end

-- A hook that yields stops its coroutine between two instructions.
local co = coroutine.create(work)
new "on 1; setyieldinghook 4 0"(co)
repeat
  show(coroutine.resume(co, "ignored"))
  local frame = debug.getinfo(co, 0, "l")
  show(frame and frame.currentline)
until not frame
for _, period in ipairs { 1, 7, 500 } do
  local function spread(...) return select("#", ...), ... end
  local yields, results = 0, nil
  co = coroutine.create(function()
    local sum = 0
    for index = 1, 300 do sum = sum + #{ spread(spread(index, "a" .. index)) } end
    return sum
  end)
  new("on 1; setyieldinghook 8 " .. period)(co)
  repeat
    yields, results = yields + 1, { coroutine.resume(co) }
  until coroutine.status(co) == "dead"
  show(results, yields > 3)
end

-- A hook may remove itself before it yields.
for _, mask in ipairs { "4 0", "8 3" } do
  local stepped, stops = coroutine.create(load "local a = 1\na = a + 1\na = a + 1\na = a + 1\nreturn a"), 0
  new("on 1; setyieldoncehook " .. mask)(stepped)
  repeat
    stops = stops + 1
    show(coroutine.resume(stepped))
  until coroutine.status(stepped) == "dead"
  show(stops)
end
