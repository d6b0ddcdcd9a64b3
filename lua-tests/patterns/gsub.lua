-- `gsub` with strings, tables and functions.
print(("hello world"):gsub("o", "0")) print(("hello"):gsub("l", "L", 1)) print(("hello"):gsub("l", "L", 0)) print(("hello"):gsub("l", "L", -1))
print(("ab cd"):gsub("(%w)(%w)", "%2%1%0%%")) print(("ab"):gsub("%w", "%1%1")) print(("ab"):gsub("()", "%1")) print(("aaa"):gsub("^a", "b"))
print(("abc"):gsub("", "-")) print(("abc"):gsub("%w*", "x")) print(("a b"):gsub("%s*", "_")) print(("abc"):gsub("b", 1.5))
print(("$a $b $c"):gsub("%$(%w)", { a = 1, b = false })) print(("abc"):gsub("()", { "one", [3] = "three" }))
print(("abc"):gsub(".", setmetatable({}, { __index = function(_, key) return key:upper() end })))
print(("a=1, b=2"):gsub("(%w)=(%w)", function(k, v) if k == "a" then return v .. k, "dropped" end end))
print(("ab cd"):gsub("%w+", function(word) return (word:gsub(".", "%0%0")) end)) print(("x"):gsub("x", function() return "%1" end))
for _, replacement in ipairs { "%2", "%", "%x", true, { a = {} }, function() return true end } do print(pcall(string.gsub, "a", "a", replacement)) end
