-- A method call on a string is an error without `__index`, even if a table with that metatable has found nil there.
local class = getmetatable("")
local record = setmetatable({ [true] = 1 }, class)
local function call(object) return object:len() end
print(call("abc"))
class.__index = nil
for _ = 1, 2 do
  print(record.len, pcall(call, "abc"))
end
