-- Call and return events, also for library functions that a hot loop has been calling.
local function leaf(x) return math.floor(x) + select("#", x) end
local function tail(x) return leaf(x) end
local function work() tail(1.5) pcall(type, 1) for _ in ipairs({ 1 }) do end end
for _ = 1, 200 do work() end
local events = {}
local function hook(event) events[#events + 1] = event .. " " .. tostring(debug.getinfo(2, "n").name) end
debug.sethook(hook, "cr")
work()
debug.sethook()
print(table.concat(events, "\n"))
debug.sethook(hook, "rc", 1000000)
local current, mask, count = debug.gethook()
debug.sethook()
print(current == hook, mask, count, debug.gethook())
