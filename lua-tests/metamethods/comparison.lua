-- `__eq` is tried only for two distinct tables; `>` swaps its operands; results become booleans.
local mt = {}
local function name(v) return type(v) == "table" and v.name or tostring(v) end
for _, event in ipairs { "eq", "lt", "le" } do
  mt["__" .. event] = function(a, b) io.write(event, "(", name(a), ",", name(b), ") ") return name(a) == "a" and 0 or nil end
end
local a, b, plain = setmetatable({ name = "a" }, mt), setmetatable({ name = "b" }, mt), { name = "plain" }
print(a == a, a == b, b == a, a ~= b, a == plain, plain == a, a == 1, a == "a", rawequal(a, b))
print(a < b, a > b, a <= b, a >= b)
print(a < 1, a > 1, 1 <= a, a >= 2.0, "s" < a, a < 1000000)
if not (b < a) then print("branch") end
mt.__lt = nil
print(pcall(function() return a < b end))
