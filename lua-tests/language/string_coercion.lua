-- Strings become numbers in arithmetic, through the string metatable, and numbers become strings in concatenation.
print("10" + 1, "10.0" + 1, "0x10" * 2, " 5 " - 1, "1e1" // 3, "7" % "4", "2" ^ "3", -"2", "6" / "3")
print(1 .. 2, 1.0 .. "", -0.0 .. "", 2 ^ 63 .. "", math.mininteger .. "")
print(pcall(function() return "ten" + 1 end))
print(pcall(function() return 1 + "" end))
print(pcall(function() return "1\0" + 1 end))
print(pcall(function() return "1" + {} end))
print("1" + setmetatable({}, { __add = function(a, b) return type(a) .. type(b) end }))
getmetatable("").__add = function(a, b) return a .. b end
print("1" + "2", 1 + "2")
getmetatable("").__mul = nil
print(pcall(function() return "2" * 2 end))
