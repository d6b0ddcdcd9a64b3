local support = require "support"
local try, new, show, closable = support.try, support.new, support.show, support.closable

try("gettop; absindex -1; absindex 2; absindex R; absindex U1; version", "a", "b", "c")
for _, index in ipairs { 0, 2, 3, 6, -1, -2, -4 } do try("settop " .. index, 1, 2, 3) end
for steps = -4, 4 do try("rotate 2 " .. steps, 1, 2, 3, 4, 5) end
try("rotate -1 1; rotate -2 1; copy 1 -1; pushvalue 2; pushvalue 10", 1, 2, 3)
try("checkstack 5000; settop 5000; settop 1; checkstack 2000000; needstack 2000000 rows")
try("needstack 2000000 null")
try("return 0", 1)
try("return 2", 1, 2, 3)

local counter = new("pushvalue U2; pushinteger 1; arith 0; copy -1 U2; is U3; is U255", 10)
show(counter(), counter(), debug.getupvalue(counter, 2))

local values = table.pack(nil, false, true, 0, 2^53, -1.5, 1e100, "", "0x10", " 1e1 ", "1\0", "text", { 1, 2 },
  print, show, counter, coroutine.create(show), io.stdout, new("pushlight 5")())
for index = 1, values.n do
  try("is 1; tonumber 1; tointeger 1; pointers 1; samepointer 1 -1; tolstring 1; is 1", values[index])
end
try("is 5; tonumber 5; tointeger 5; pointers 5; rawlen 5; is R")
try("rawlen 1; rawlen 2; rawlen 3; newuserdata 13 0; rawlen -1; samepointer 1 2", "four", { 1, 2 }, 12)

try("pushnil; pushboolean 7; pushboolean 0; pushinteger -9007199254740993; pushnumber 0.1")
try("pushstring text; pushstring _; pushstring null; pushlstring text 2; pushlstring text 5; pushlstring null 0")
try("formats; pushfstring _; pushfstring a%db%%")
try("pushfstring %q")
try("stringtonumber 0x10; stringtonumber 1e1; stringtonumber 1e; stringtonumber _")
try("pushlight 1; pushlight 1; pushlight 2; rawequal 1 2; rawequal 1 3; pushlight 0; totext 3; totext 4")
try("pushthread")

try("pushcounter 0; pushcounter 0; rawequal 1 2; repush 1; rawequal 1 3; pushcounter 1; rawequal 1 3")
try("pushcounter 2; pushnil; call 1 -1", "first", "second")
try("repush 1; rawequal 1 2", print)
try("direct", "text", 2, string.rep)
try("direct", "raised", 0, error)

try("toclose 1; toclose 2; toclose 3; pushinteger 1; return 1", closable "a", false, closable "b")
try("toclose 1; toclose 2; settop 1; gettop; closeslot 1; gettop", closable "a", closable "b")
try("toclose 1; pushstring failed; error", closable "a")
try("toclose 1; toclose 2", closable "a", closable("b", error))
try("toclose 1; toclose 2; settop 0", closable "a", closable("b", error))
try("toclose 1", {})
support.try_yielding("toclose 1; toclose 2; pushinteger 7; return 2", closable("a", coroutine.yield), closable("b", coroutine.yield))
support.try_yielding("toclose 1; settop 0", closable("a", coroutine.yield))
support.try_yielding("toclose 1; yield 0", closable "a")

-- An empty userdata has an address of its own.
do
  local make, objects, seen = new "newuserdata 0 0", {}, {}
  local address = new "topointer 1; return 1"
  for index = 1, 200 do objects[index] = index % 2 == 0 and make() or {} end
  for _, object in ipairs(objects) do
    assert(not seen[address(object)])
    seen[address(object)] = true
  end
end

-- A function that has been entered has room for 20 values, however full the stack is.
do
  local push = new("pushboolean 1; setglobal inside; " .. ("pushnil; "):rep(20) .. "setglobal inside; return 0")
  for count = 999940, 1000000, 10 do
    pcall(function() push(table.unpack({}, 1, count)) end)
    assert(not inside)
  end
end
