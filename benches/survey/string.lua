-- The survey's cases for `string` and `utf8`.
local case = ...

local function simple(name, action) case(name, function() return action end) end

local SIZES = { short = "the quick fox", ["1 KB"] = ("the quick fox, 42. "):rep(54), ["100 KB"] = ("the quick fox, 42. "):rep(5400) }
local words = { the = "a", quick = "slow" }
local function same(text) return text end

for size, s in pairs(SIZES) do
  local function sized(name, action) simple(name .. ", " .. size, action) end
  local wide, codes = s:gsub("o", "ö"), { s:byte(1, -1) }
  sized("string.byte", function() s:byte(1, -1) end)
  sized("string.char", function() string.char(table.unpack(codes)) end)
  sized("string.lower", function() s:lower() end)
  sized("string.upper", function() s:upper() end)
  sized("string.reverse", function() s:reverse() end)
  sized("string.rep", function() s:rep(3, ",") end)
  sized("string.rep of a byte", function() ("x"):rep(#s) end)
  sized("string.sub of the start", function() s:sub(1, -3) end)
  sized("string.sub of the end", function() s:sub(3) end)
  sized("string.find of plain text", function() s:find("the slow", 1, true) end)
  sized("string.find of itself", function() s:find(s, 1, true) end)
  sized("string.find of a class", function() s:find("%u") end)
  sized("string.match to trim", function() s:match("^%s*(.-)%s*$") end)
  sized("string.match with backtracking", function() s:match("^(.*)q(.*)z") end)
  sized("string.match of a frontier", function() s:match("%f[%w]dog%f[%W]") end)
  sized("string.match of a back reference", function() s:match("(%a)%1") end)
  sized("string.gmatch of words", function() for _ in s:gmatch("%a+") do end end)
  sized("string.gmatch of bytes", function() for _ in s:gmatch(".") do end end)
  sized("string.gsub by a string", function() s:gsub("%s", "_") end)
  sized("string.gsub by captures", function() s:gsub("(%a)(%a)", "%2%1") end)
  sized("string.gsub by a table", function() s:gsub("%a+", words) end)
  sized("string.gsub by a function", function() s:gsub("%a+", same) end)
  sized("string.gsub of bytes by a function", function() s:gsub(".", same) end)
  sized("string.gsub by a library function", function() s:gsub("%a+", string.upper) end)
  sized("string.gsub of nothing", function() s:gsub("", "-") end)
  sized("string.gsub of a new pattern", function(i) s:gsub("%$" .. i, "x") end)
  sized("string.format of %s", function() ("<%s>"):format(s) end)
  sized("string.format of %q", function() ("%q"):format(s) end)
  sized("string.format of %.5s", function() ("%.5s"):format(s) end)
  sized("string.format of plain text", function() s:format() end)
  sized("string.pack of a string", function() string.pack("s4z", s, s) end)
  sized("utf8.char", function() utf8.char(table.unpack(codes)) end)
  sized("utf8.codepoint", function() utf8.codepoint(wide, 1, -1) end)
  sized("utf8.codes", function() for _ in utf8.codes(wide) do end end)
  sized("utf8.len", function() utf8.len(wide) end)
  sized("utf8.offset", function() utf8.offset(wide, #s - 1) end)
end

local path = "/api/v7/users/12"
simple("string.match of a new pattern", function(i) path:match("^/api/v" .. i .. "/(%w+)/(%d+)$") end)
simple("string.match of a new pattern that matches", function(i) path:match("/(%a+)/([%d" .. i .. "]+)$") end)
simple("string.find of a new pattern", function(i) path:find("%f[%w]word" .. i .. "%f[%W]") end)
for _, count in ipairs { 200, 600, 20000 } do
  case(("string.match of %d patterns in turn"):format(count), function()
    local patterns = {}
    for i = 1, count do patterns[i] = "^/(%a+)/v%d/(%w+)/" .. i .. "$" end
    return function(i) path:match(patterns[i % count + 1]) end
  end)
end
simple("string.match of %b", function() ("f(a, (b), c) + 1"):match("%b()") end)
simple("string.len", function() path:len() end)
simple("arithmetic on a string", function() return "10" + 1 end)

local controls, object = ("\0\1\r\n"):rep(250), setmetatable({}, { __tostring = function() return "object" end })
simple("string.format of %q, control bytes", function() ("%q"):format(controls) end)
simple("string.format of __tostring", function() ("%s %s"):format(object, object) end)
for format, value in pairs {
  ["%d"] = 123456, ["%08x"] = 48879, ["%c"] = 65, ["%5.2f"] = 3.14159, ["%g"] = 1e20, ["%e"] = 1.5e-300, ["%.17g"] = 0.1,
  ["%.99f"] = 1 / 3, ["%f"] = 1e300, ["%a"] = 0.1, ["%q"] = 0.1, ["%-20s"] = "left", ["%99d"] = 1, ["%p"] = words,
} do
  simple("string.format of " .. format, function() format:format(value) end)
end

local packed, many = string.pack("<i4dBs1", 1, 2.5, 3, "text"), ("I2"):rep(500)
local zeros = ("\0"):rep(1000)
simple("string.pack", function() string.pack("<i4dBs1", 1, 2.5, 3, "text") end)
simple("string.pack of one integer", function(i) string.pack(">I8", i) end)
simple("string.packsize", function() string.packsize("<!8i4dBj") end)
simple("string.unpack", function() string.unpack("<i4dBs1", packed) end)
simple("string.unpack of one integer", function() string.unpack("<I4", packed, 1) end)
simple("string.unpack and pack of 500", function() many:pack(many:unpack(zeros)) end)
