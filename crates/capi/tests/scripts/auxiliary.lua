local support = require "support"
local try, new, show = support.try, support.new, support.show

local named = setmetatable({}, { __name = "Named" })
for _, step in ipairs { "checkany 1", "checktype 1 5", "checkinteger 1", "optinteger 1 7", "checknumber 1", "optnumber 1 7",
  "checkstring 1", "optstring 1 default", "optstring 1 null", "checkoption 1 null", "checkoption 1 green", "checkudata 1 Thing" } do
  try(step)
  for _, value in ipairs { { nil }, { 3 }, { 1.5 }, { "4" }, { "red" }, { named }, { new "pushlight 1"() } } do try(step, value[1]) end
end
try("checkinteger -1", {})
try("typeerror 2 thing")
local object = { method = new "argerror 1 wrong", other = new "argerror 2 wrong" }
package.loaded.module = { exported = new "argerror 3 wrong" }
show(pcall(function() object:method() end))
show(pcall(function() object:other() end))
show(pcall(function() object.method() end))
show(pcall(package.loaded.module.exported))
try("checkversion 504 136; checkversion 503 136")
try("checkversion 504 68")

try("fileresult 1 2 path; fileresult 0 2 path; fileresult 0 13 null; fileresult 0 0 null")
try("execresult 0 0; execresult 768 0; execresult 9 0; execresult -1 2")

try("newmetatable Thing; newmetatable Thing; rawequal 1 2; newuserdata 4 0; testudata 3 Thing; givemetatable Thing; testudata 3 Thing; testudata 3 Other; checkudata 3 Thing; checkudata 3 Other")
local described = setmetatable({}, { __tostring = function() return 12 end, __len = function() return "2" end, field = false })
try("getmetafield 1 field; getmetafield 1 absent; getmetafield 2 field; callmeta 1 __tostring; callmeta 1 absent; totext 1; length 1", described, {})
try("totext 1; totext 2; totext 3; totext 4; totext -1", nil, true, 1.0, "text")
try("totext 1", setmetatable({}, { __tostring = function() return {} end }))
try("length 1", setmetatable({}, { __len = function() return 1.5 end }))

try(("pushboolean 1; ref 1; "):rep(4) .. "pushnil; ref 1; unref 1 6; unref 1 4; unref 1 -1; unref 1 -2; " .. ("pushstring a; ref 1; "):rep(3), { "own", "items" })
try("ref R; rawgeti R 4; unref R 4", "kept")
try("setfuncs 2; getfield 1 count; call 0 -1", {}, "first", "second")
try("getsubtable 1 made; getsubtable 1 made; rawequal 2 3; getsubtable -3 other", { other = 1 })
try("requiref custom 0; getglobal custom; requiref custom 1; getglobal custom")
try("gsub a.b.c . ::; gsub aaa aa _; gsub _ a b")

local function pieces(...)
  local list = { ... }
  return function() return table.remove(list, 1) end, false
end
try("load =pieces t; call 0 1", pieces("ret", "urn 1 ", "+ 2"))
try("load null null", pieces "return +")
try("load =pieces b; return 1", pieces "return")
try("load =pieces t", function() error("in the reader", 0) end, false)
try("loadstring 1; call 0 1; loadstring 2", "return _VERSION", "x =")
try("dump 0; loadbuffer 2 =binary b; call 0 1; loadbuffer 2 =binary t; copy 4 2", function() return "dumped" end)
try("dumprefused; pushcounter 0; dumprefused", show)
local path = os.tmpname()
assert(io.open(path, "w")):write("\xEF\xBB\xBF#!lua\nreturn debug.getinfo(1, 'l').currentline"):close()
try("loadfile 1 null; call 0 1; loadfile 1 b; return 2", path)
os.remove(path)
try("loadfile 1 null", "missing.lua")

try("buffinit; gettop; pushresult")
try("buffinit; addstring one; addlstring twofold 3; pushnumber 1.5; addvalue; addgsub a-b - +; buffsub 1; pushresult", "below")
try("buffinit; addchars 1020; pushvalue 1; addvalue; gc 2 0 0 0; addprepared 9000; addchars 9000; gettop; pushresult", "a longer value")
try("buffinitsize 5; pushresultsize 3; buffinitsize 5000; pushresultsize 5000")
try("buffinit; addprepared 5000; fail unwound")
try("buffinit; addchars 1; addprepared -1")
