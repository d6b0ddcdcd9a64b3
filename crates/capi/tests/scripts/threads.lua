local support = require "support"
local try, new, show, closable = support.try, support.new, support.show, support.closable

local function body(...) return "last", coroutine.yield("first", ...) end
local function fail()
  local _ <close> = closable "local"
  error "failed"
end

-- Moves the arguments to a new thread, and makes that the subject.
local function start(count) return "newthread; rotate 1 1; on 1; give " .. count .. "; " end

try(start(3) .. "status; resume 2; status; gettop; take 3; pushinteger 9; resume 1; status; gettop; take 2; resume 0; take 1", body, 1, 2)
try(start(3) .. "resume 0; settop -2; resume 0; gettop; take 3", "below", "too", body)
try(start(1) .. "resume 0; status; tolstring -1; traceback null 0; getstack 1; getinfo Sl; settop -2; resume 0; tolstring -1", fail)
try(start(1) .. "resume 0; closethread; status; gettop; take 1; closethread; gettop", fail)
try(start(1) .. "resume 0; resetthread; gettop; getglobal select; pushstring #; resume 1; take 1", body)
try(start(3) .. "resume 2; gettop; take 1; pushstring a; resume 1; take 2", new "yieldk 1", "kept", "yielded")
try(start(3) .. "resume 2; settop 0; pushstring a; resume 1; take 1", new "yield 1", "kept", "yielded")
try(start(1) .. "resume 0; take 1", 5)
try(start(0) .. "isyieldable; pushthread; resume 1; take 1")
try("pushinteger 1; resume 1; gettop")
support.try_yielding("pushthread; pushinteger 1; resume 1; gettop")

-- A thread that is not running is a place to work, and to call from.
try(start(2) .. "call 1 1; take 1; getglobal string; getfield -1 upper; pushstring a; pcall 1 1 0; take 1", type, 1)
try(start(1) .. "pcall 0 0 0; take 1; status", body)
try(start(1) .. "call 0 -1; take 2; back; rawequal 1 2", coroutine.running)
try(start(1) .. "checkstack 500; settop 500; gc 2 0 0 0; pushvalue 1; take 1", { "kept" })
coroutine.wrap(function()
  try("rawgeti R 1; on -1; getglobal coroutine; getfield -1 running; call 0 2; take 2; settop -2")
  try("on 1; pushinteger 1; resume 1; take 1", coroutine.running())
end)()

-- A coroutine uses the stack of the C function that has resumed it.
try("newthread; on -1; back; rotate 1 1; pushthread; on 1; give 2; resume 1; back; gettop", "kept", new "on 1; gettop; pushvalue 2; take 1; pushstring left")

-- Threads pass between Lua and C in every state.
local co = new(start(1))(body)
show(coroutine.status(co), coroutine.resume(co, 1))
try("on 1; gettop; pushinteger 2; resume 1; take 2", co)
show(coroutine.status(co), coroutine.resume(co))
try("on 1; give 1", co, body)
show(coroutine.status(co), coroutine.resume(co, "again"))
show(coroutine.status(new "newthread"()))
co = new(start(3))("below", print, body)
show(coroutine.resume(co, 1))
show(debug.traceback(co))
show(coroutine.resume(co, 2))
show(coroutine.resume(new(start(2))(body, 5)))
show(coroutine.resume(new(start(2))("below", fail)))
co = coroutine.create(body)
try("on 1; gettop; resume 0; settop 0", co)
show(coroutine.resume(co, "from Lua"))
try("on 1; gettop; status; pushinteger 1; take 1; resume 0; take 1", co)
co = coroutine.create(fail)
coroutine.resume(co)
try("on 1; status; closethread; take 1", co)

local resume = new "on 1; resume 0; take 1; return 1"
local function nest() error(resume(coroutine.create(nest)), 0) end
show(select(2, pcall(nest)):match "C stack overflow")

try("setextra 7; newthread; on 1; getextra; setextra 8; back; getextra")

try("newstate; getglobal print; openlibs; loadstring 1; pcall 0 1 0; tolstring -1; close",
  "kept = setmetatable({}, { __gc = function() print 'finalised' end }) return _VERSION .. tostring(support)")
try("newplainstate; requiref _G 0; getglobal _G; rawequal 1 2; close")
try("newplainstate; setwarnf 1; openlibs; warning kept 0; close")
for name in ("_G package coroutine table io os string math utf8 debug"):gmatch "%S+" do
  try("newplainstate; requiref " .. name .. " 1; getglobal " .. name .. "; rawequal 1 2; getglobal type; close")
end

-- C code changes the stack of a coroutine that has yielded, and a script resumes it.
for _, change in ipairs { "settop 0", "pushinteger 99", "pushinteger 99; take 1" } do
  for _, yield in ipairs { coroutine.yield, new "yield 1", new "yieldk 1" } do
    local changed = coroutine.create(function() return "got", yield("a", "b", "c") end)
    coroutine.resume(changed)
    new("on 1; " .. change)(changed)
    show(coroutine.resume(changed, 1, 2, 3))
  end
end
