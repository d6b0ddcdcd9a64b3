local support = require "support"
local try, new, show = support.try, support.new, support.show

local function noisy(name)
  return function(...)
    show(name, ...)
    return name, "more"
  end
end
local handlers = {}
for name in ("index newindex add sub mul mod pow div idiv band bor bxor shl shr unm bnot eq lt le concat len"):gmatch "%a+" do
  handlers["__" .. name] = noisy(name)
end
local function proxy() return setmetatable({ "own" }, handlers) end

for _, make in ipairs { proxy, function() return { "own", key = 1.5 } end, function() return 5 end } do
  try("getfield 1 key; getfield 1 absent; geti 1 1; geti 1 2; pushstring key; gettable 1; pushnil; gettable 1", make())
  try("pushinteger 1; setfield 1 a; pushinteger 2; seti 1 1; pushinteger 3; seti 1 2; pushboolean 1; pushvalue -1; settable 1", make())
end
try("pushinteger 5; rawseti 1 2; pushinteger 6; rawsetp 1 9; pushnumber 3; pushvalue -1; rawset 1; rawgeti 1 3; rawgetp 1 9; pushinteger 7; rawget 1", proxy())
try("pushnil; pushinteger 1; rawset 1", {})
try("pushnumber nan; pushinteger 1; settable 1", {})
try("getfield 1 rep; getfield 1 " .. ("long"):rep(20), "text")
try("createtable 3 3; createtable 0 0; pushinteger 1; setfield 1 " .. ("long"):rep(20))
try("setglobal made; getglobal made; getglobal absent; rawgeti R 2; getfield -1 made; rawgeti R 1", "value")
try("pushnil; next 1; gettop; settop 2; next 1; settop 2; next 1", { "a", "b" })
try("pushstring absent; next 1", { 1 })

try("getmetatable 1; getmetatable 2; getmetatable 3; settop 3; setmetatable 1; getmetatable 1; pushnil; setmetatable 1; getmetatable 1", {}, "text", { 1 })
try("newuserdata 0 2; pushinteger 1; setuservalue 1 2; pushinteger 1; setuservalue 1 3; getuservalue 1 1; getuservalue 1 2; getuservalue 1 3; getuservalue 1 0")
local userdata = new("newuserdata 100000 1; pushvalue 1; setuservalue -2 1; return 1") { "kept" }
collectgarbage()
show(debug.getuservalue(userdata, 1))
try("newuserdata 0x7000000000000000 0")
try("newuserdata 1 0; pushvalue 1; setmetatable -2; settop 0; gc 2 0 0 0", { __gc = new "is 1; gc 2 0 0 0" })

for op = 0, 13 do
  for _, pair in ipairs { { 7, 2 }, { 7.5, -2 }, { 1, 0 }, { "3", "4" }, { 1, proxy() }, { 1, {} }, { "x", 1 } } do
    try("arith " .. op, pair[1], pair[2])
  end
end
for _, pair in ipairs { { 1, 1.0 }, { 1, 2.5 }, { "b", "a" }, { proxy(), proxy() }, { {}, {} }, { 1, "1" } } do
  try("rawequal 1 2; compare 1 5 0; compare 1 2 0; compare 1 2 1; compare 1 2 2", pair[1], pair[2])
end
try("concat 0; concat 1; concat 4", "a", 1, 2.5)
try("concat 5", "a", "b", proxy(), "c", 1)
try("concat 1", 1)
try("concat 3", "a", {}, "b")
try("len 1; len 2; len 3; length 1; length 3", "four", { 1 }, proxy())
try("len 1", 1)

try("gc 9 0 0 0; gc 0 0 0 0; gc 9 0 0 0; gc 1 0 0 0; gc 9 0 0 0; gc 8 0 0 0")
collectgarbage "incremental"
try("gc 10 0 0 0; gc 11 160 200 0; gc 6 200 0 0; gc 7 100 0 0; gc 11 0 0 0; gc 5 100000 0 0; allocator")

-- Chunks get the globals that the registry has.
do
  local registry, other = debug.getregistry(), { where = "other" }
  try("rawseti R 2", other)
  show(load "return where"())
  registry[2] = _G
  try("newstate; createtable 0 0; rawseti R 2; openlibs; getglobal print; getglobal require; getglobal io; close")
end
