-- Closures share the variable, not its value, both while it is in scope and afterwards.
local function cell(value)
  return function() return value end, function(new) value = new end
end
local get1, set1 = cell(1)
local get2 = cell(2)
set1(10)
print(get1(), get2())

local function outer()
  local x = 0
  local function middle() return function() x = x + 1 return x end end
  local a, b = middle(), middle()
  a() b()
  x = x * 10
  return a, b
end
local a, b = outer()
print(a(), b())

local open = 1
local function deep(n) if n == 0 then open = open + 1 return open end return (deep(n - 1)) + 0 end
print(deep(2000), open)

local x = "outer"
do local x = x .. "!" local x = x .. "?" print(x) end
local f = function() return f end
local function g() return g end
print(x, f(), g() == g)
