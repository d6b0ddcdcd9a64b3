local support = require "support"
local try, yielding, new, show, closable = support.try, support.try_yielding, support.new, support.show, support.closable

local function echo(...) return ... end
local function fail() error "failed" end
local function pause(...) return coroutine.yield(...) end

for _, results in ipairs { -1, 0, 1, 4 } do
  try("call 2 " .. results, "below", echo, 1, 2)
  try("pcall 2 " .. results .. " 0", "below", echo, 1, 2)
  yielding("callk 2 " .. results .. "; gettop", "below", echo, 1, 2)
  yielding("callk 2 " .. results .. "; gettop", "below", pause, 1, 2)
  yielding("pcallk 2 " .. results .. " 0; gettop", "below", pause, 1, 2)
end
try("call 0 0", 5)
try("call 1 1", setmetatable({}, { __call = echo }), 1)
try("pcall 1 3 0", "below", error, { "object" })
try("pcall 0 0 0; pcall 0 0 0", fail)
try("pcall 0 0 1", function(problem) return problem .. " at " .. debug.getinfo(3, "l").currentline end, fail)
try("pcall 0 0 -2", error, fail)
try("pcall 0 0 0", function() error("error in error handling", 0) end)
try("error", nil)
try("fail %d_%s_%f")

-- An error reaches its handler, or ends its coroutine, with the frames on both sides of C still there.
local call = new "call 0 -1"
local function through_c()
  local _ <close> = closable "outer"
  call(function()
    local _ <close> = closable "inner"
    call(fail)
  end)
end
print(xpcall(through_c, debug.traceback))
try("pcall 0 0 1", debug.traceback, through_c)
local co = coroutine.create(through_c)
show(coroutine.resume(co))
print(debug.traceback(co))
show(coroutine.close(co))
print(xpcall(new "getfield 1 key", debug.traceback, setmetatable({}, { __index = fail })))

local depth = 0
local function recurse()
  depth = depth + 1
  call(recurse)
end
show(pcall(recurse))
show(depth > 190 and depth <= 200, xpcall(recurse, function(problem) return "handled " .. problem end))
local function overflow() return 1 + overflow() end
-- A collection at each of a million levels would take too long.
if os.getenv "CIRANDA_STRESS" ~= "collect" then show(select(2, pcall(call, overflow)):match "stack overflow") end

try("isyieldable; yield 0")
try("yieldk 0")
yielding("isyieldable; yield 1", 1, 2)
yielding("yieldk 2; gettop; yieldk 0; yieldk 1; error", 1, 2, 3)
yielding("call 0 0", pause)
yielding("pcall 0 0 0", pause)
yielding("call 0 1; pushvalue 1; callk 0 1", coroutine.isyieldable, coroutine.isyieldable)
yielding("getfield 1 key", setmetatable({}, { __index = pause }))
yielding("pcallk 0 0 0; gettop", fail)
try("pcallk 0 0 0; gettop", fail)
yielding("pcallk 0 0 1; yieldk 1", function(problem) return "handled " .. problem end, function() pause() fail() end)
yielding("callk 0 0; gettop", function() pause() fail() end)
yielding("callk 3 -1; pushinteger 1", new "pcallk 2 -1 0; pushinteger 2", new "callk 1 -1; pushinteger 3", new "yieldk 1; pushinteger 4", "innermost")
yielding("callk 1 -1", call, pause)
yielding("callk 0 -1", function() return coroutine.wrap(pause)("inner"), pause "outer", pcall(pause, "protected") end)
yielding("pcallk 0 0 0", function()
  local _ <close> = closable("a", pause)
  fail()
end)
co = coroutine.create(new "toclose 1; callk 0 0")
show(coroutine.resume(co, closable "in C", function()
  local _ <close> = closable "in Lua"
  pause()
end))
print(debug.traceback(co))
show(coroutine.close(co))

try("setwarnf 1; warning first 1; warning second 0")
warn("from ", "Lua")
try("setwarnf 0; warning unheard 0")
