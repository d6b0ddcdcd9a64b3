-- Concatenation runs from right to left, joining runs of strings and numbers at once.
local mt = {}
local function name(v) return type(v) == "table" and v.name or v end
function mt.__concat(a, b)
  print("concat", name(a), name(b))
  return setmetatable({ name = "(" .. name(a) .. name(b) .. ")" }, mt)
end
local x = setmetatable({ name = "X" }, mt)
print(name("a" .. "b" .. x .. 1 .. 2))
print(name(x .. x .. x))
print(name(("a" .. x) .. "b"))
local empty, long = "", ("y"):rep(39)
print(empty .. empty == "", math.type(tonumber(empty .. 1)), type(1 .. empty), long .. "y" == ("y"):rep(40), #(long .. long .. 1.5))
print(#load("local a = ... return a" .. (" .. a"):rep(150))("ab"))
