-- The survey's cases for `io`, `os` and `package`.
local case = ...

local function simple(name, action) case(name, function() return action end) end

simple("os.clock", function() os.clock() end)
simple("os.time", function() os.time() end)
simple("os.time of a table", function() os.time { year = 2024, month = 5, day = 17 } end)
simple("os.difftime", function() os.difftime(2, 1) end)
simple("os.date", function() os.date() end)
simple("os.date of a format", function(i) os.date("%Y-%m-%d %H:%M:%S", i) end)
simple("os.date of a format in UTC", function(i) os.date("!%a, %d %b %Y %T", i) end)
simple("os.date of a table", function(i) os.date("*t", i) end)
simple("os.getenv", function() os.getenv("PATH") end)
simple("os.setlocale", function() os.setlocale() end)
simple("os.tmpname and os.remove", function() os.remove(os.tmpname()) end)
simple("package.searchpath", function() package.searchpath("no.such", "./?.lua;./?/init.lua") end)
case("require of a missing module", function()
  package.path, package.cpath = "./?.lua;./?/init.lua", "./?.so"
  return function() pcall(require, "no.such") end
end)
simple("require of a preloaded module", function()
  package.loaded.surveyed, package.preload.surveyed = nil, type
  require("surveyed")
end)
simple("io.type", function() io.type(io.stdout) end)
simple("io.open and close", function() io.open(arg[0]):close() end)
simple("io.open of a missing file", function() io.open("no such file") end)
simple("io.lines", function() for _ in io.lines(arg[0]) do end end)
simple("loadfile", function() loadfile(arg[0]) end)

local LINES = 5000

--- A case that works on a temporary file of numbered lines, from its start.
local function on_file(name, action)
  case(name, function()
    local file = io.tmpfile()
    for i = 1, LINES do file:write(i, " ", i + 0.5, "\n") end
    return function(i)
      file:seek("set")
      action(file, i)
    end
  end)
end

local block = ("x"):rep(100000)
on_file("file:lines", function(file) for _ in file:lines() do end end)
on_file("file:read of lines", function(file) while file:read("L") do end end)
on_file("file:read of numbers", function(file) while file:read("n") do end end)
on_file("file:read of bytes", function(file) for _ = 1, LINES do file:read(1) end end)
on_file("file:read of blocks", function(file) while file:read(4096) do end end)
on_file("file:read of all", function(file) file:read("a") end)
on_file("file:seek and read", function(file) for i = 1, 100 do file:seek("set", i * 7919 % 40000) file:read(8) end end)
on_file("file:seek nearby and read", function(file) for i = 1, 100 do file:seek("set", i * 16) file:read(8) end end)
on_file("file:seek for the position", function(file) for _ = 1, 100 do file:read(8) file:seek() end end)
on_file("file:write of words", function(file) for _ = 1, LINES do file:write("word") end end)
on_file("file:write of numbers", function(file) for i = 1, LINES do file:write(i, " ", i + 0.5, "\n") end end)
on_file("file:write of a block", function(file) file:write(block) end)
on_file("file:write and flush", function(file) file:write("word"):flush() end)
on_file("io.write", function(file)
  io.output(file)
  for _ = 1, LINES do io.write("word") end
end)
on_file("io.read", function(file)
  io.input(file)
  while io.read() do end
end)
