-- A global that is cleared, outlives a collection and is set again has a new place in its dictionary.
local function sum(n) local s = 0 for i = 1, n do if CURRENT then s = s + 1 end end return s end
local function set(v) CURRENT = v end
set(1) set(2) set(nil)
collectgarbage("stop")
for i = 1, 400 do set(i % 2 == 0 and i or nil) sum(50) end
set(nil)
collectgarbage()
set(1)
print(sum(1000))
