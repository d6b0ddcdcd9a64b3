local long = ("word "):rep(40) .. 1.5 .. 7
local words = {}
for word, at in long:sub(1, 20):gmatch("(%a+)()") do words[#words + 1] = word:upper() .. at end
local calls = 0
local replaced = long:gsub("%d", function(digit) calls = calls + 1 return digit:rep(50) end)
local named = setmetatable({}, { __tostring = function() calls = calls + 1 return "named" end })
return table.concat({
  table.concat(words, " "), replaced:reverse(), ("%5s %q %.3f %s"):format("a", long, 1 / 3, named), calls,
  string.unpack("s2", string.pack("s2", long)), utf8.char(228, 8364), long:match("^(%w+) (.-)$"), #tostring({}) > 0 and "shown",
  select("#", long:byte(1, -1)), os.date("!%Y", 0),
}, "|")
