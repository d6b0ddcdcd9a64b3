-- Deep recursion works, endless recursion is an error, and the stack is usable after it.
-- heavy: fills a whole stack
local function sum(n) return n == 0 and 0 or n + sum(n - 1) end
print(sum(100000))
local function endless() return 1 + endless() end
print(pcall(endless))
print(xpcall(endless, function(message) return "handled after " .. sum(10) .. ": " .. message:match("stack overflow") end))
print(sum(1000))
