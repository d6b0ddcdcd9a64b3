-- The survey's cases for the basic functions, `coroutine`, `debug`, `math` and the compiler.
local case = ...

--- A case that calls `f` with the same arguments each time.
local function call(name, f, ...)
  local a, b, c = ...
  local forms = { [0] = function() f() end, function() f(a) end, function() f(a, b) end, function() f(a, b, c) end }
  local action = forms[select("#", ...)]
  case(name, function() return action end)
end

local function nothing() end
local record = { x = 1, y = 2 }
local thousand = {}
for i = 1, 1000 do thousand[i] = i end

call("assert", assert, 1, "message")
call("collectgarbage count", collectgarbage, "count")
call("error of a string", pcall, error, "message")
call("error of a table", pcall, error, record)
call("error with a position", pcall, function() error("message") end)
call("error of an operation", pcall, function() return record.z.w end)
call("error of an argument", pcall, function() return string.rep(record) end)
call("error of an unnamed argument", pcall, string.rep)
call("getmetatable", getmetatable, "")
call("next", next, record, "x")
call("pcall", pcall, nothing)
call("xpcall", xpcall, nothing, nothing)
call("xpcall with a traceback", xpcall, error, debug.traceback)
call("rawequal", rawequal, 1, 2)
call("rawget", rawget, record, "x")
call("rawlen", rawlen, "text")
call("rawset", rawset, record, "x", 1)
call("select", select, 2, 1, 2)
call("setmetatable", setmetatable, {}, {})
call("tonumber of an integer", tonumber, "12345")
call("tonumber of a float", tonumber, "123.456e2")
call("tonumber of hex", tonumber, "0x1p4")
call("tonumber of a word", tonumber, "word")
call("tonumber in a base", tonumber, "zz9", 36)
call("tonumber of 400 digits", tonumber, ("7"):rep(400))
call("tostring of a boolean", tostring, true)
call("tostring of a float", tostring, 1 / 3)
call("tostring of a huge float", tostring, 1.2345e200)
call("tostring of a tiny float", tostring, 1.2345e-200)
call("tostring of a table", tostring, record)
call("tostring by __tostring", tostring, setmetatable({}, { __tostring = function() return "x" end }))
call("pairs by __pairs", pairs, setmetatable({}, { __pairs = nothing }))
call("warn", warn, "message")
call("require of a loaded module", require, "string")
case("tostring of new integers", function() return function(i) tostring(i) end end)
case("tostring of new tables", function() return function() tostring({}) end end)
case("select of 1,000", function() return function() select("#", table.unpack(thousand)) end end)
case("ipairs of a proxy", function()
  local proxy = setmetatable({}, { __index = function(_, i) return thousand[i] end })
  return function() for _ in ipairs(proxy) do end end
end)

call("load of nothing", load, "")
call("load of a statement", load, "local a, b = ... if a > b then return a.x else return f(b, 'text') end")
call("load of a syntax error", load, "return 1 +")
call("load of 200 functions", load, ("function m.f(a, b) for i = 1, a do b[i] = g(i, 'x') end end\n"):rep(200))
call("load of a long string", load, "return [[" .. ("text\n"):rep(20000) .. "]]")
case("load of new names", function() return function(i) load("return name" .. i) end end)
case("load from a reader", function()
  return function()
    local left = 100
    load(function() left = left - 1 return left > 0 and "x = x + 1\n" or nil end)
  end
end)
for _, count in ipairs { 100, 20000 } do
  for name, line in pairs {
    records = "{ id = %d, name = 'item%d', at = { 1.5, -2 } },",
    numbers = "%d, %d.5,",
    keys = "key%d = 'value%d',",
    calls = "point(%d, %d),",
  } do
    case(("load and run of %d lines of %s"):format(count, name), function()
      local lines = {}
      for i = 1, count do lines[i] = line:format(i, i) end
      local source = "local point = math.max return {" .. table.concat(lines, "\n") .. "}"
      return function() load(source)() end
    end)
  end
end
for name, f in pairs { small = load("local a = ... return a.x + 1"), large = load(("function f(a) return g(a, 'x') end\n"):rep(200)) } do
  call("string.dump, " .. name, string.dump, f)
  call("load of a dump, " .. name, load, string.dump(f))
end

call("coroutine.create", coroutine.create, nothing)
call("coroutine.wrap", coroutine.wrap, nothing)
call("coroutine.running", coroutine.running)
call("coroutine.isyieldable", coroutine.isyieldable)
call("coroutine.status", coroutine.status, coroutine.create(nothing))
call("coroutine.close", function() coroutine.close(coroutine.create(nothing)) end)
call("coroutine.resume of an error", function() coroutine.resume(coroutine.create(error), record) end)

local function with_upvalue(parameter) return record, parameter end
call("debug.gethook", debug.gethook)
call("debug.sethook", debug.sethook)
call("debug.getinfo", debug.getinfo, 1)
call("debug.getinfo of a line", debug.getinfo, 1, "l")
call("debug.getinfo of a source", debug.getinfo, 1, "Sl")
call("debug.getinfo of a name", debug.getinfo, 0, "n")
call("debug.getinfo of active lines", debug.getinfo, call, "L")
call("debug.getlocal", debug.getlocal, 2, 1)
call("debug.getmetatable", debug.getmetatable, "")
call("debug.getregistry", debug.getregistry)
call("debug.getupvalue", debug.getupvalue, with_upvalue, 1)
call("debug.setupvalue", debug.setupvalue, with_upvalue, 1, record)
call("debug.upvalueid", debug.upvalueid, with_upvalue, 1)
call("debug.upvaluejoin", function() debug.upvaluejoin(with_upvalue, 1, with_upvalue, 1) end)
call("debug.getuservalue", debug.getuservalue, io.stdout, 1)
call("debug.setlocal", function(_) debug.setlocal(1, 1, 0) end)
call("debug.traceback", debug.traceback, "message")

for _, name in ipairs { "abs", "acos", "asin", "atan", "ceil", "cos", "deg", "exp", "floor", "log", "modf", "rad", "sin", "sqrt", "tan", "tointeger", "type" } do
  call("math." .. name, math[name], 0.625)
end
call("math.fmod of integers", math.fmod, 1234567, 89)
call("math.fmod of floats", math.fmod, 1234567.5, 8.25)
call("math.fmod of distant floats", math.fmod, 1e300, 7.1)
call("math.log in a base", math.log, 1000, 7)
call("math.random", math.random)
call("math.random in a range", math.random, 1, 100)
call("math.randomseed", math.randomseed, 42)
call("math.ult", math.ult, 1, 2)
call("math.max of 4", function() math.max(1, 2.5, 3, 2) end)
call("math.min of 1,000", function() math.min(table.unpack(thousand)) end)
