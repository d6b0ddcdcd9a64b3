-- A tail call reuses its frame, whatever is called and with however many arguments.
-- heavy: makes more calls than a stack has room for
local odd
local function even(n) if n == 0 then return true end return odd(n - 1) end
function odd(n, ...) if n == 0 then return false end return even(n - 1, 1, 2, ...) end
print(even(600001))

local callable = setmetatable({}, { __call = function(self, n) if n == 0 then return "bottom" end return self(n - 1) end })
print(callable(400000))

local function keep(f) return f() end
local function closes(value) return keep(function() return value end) end
print(closes("upvalue survives its frame"))
print((function(...) return select("#", ...) end)(1, 2, 3))
print(pcall(function() return (nil)() end))
