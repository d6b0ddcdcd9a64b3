-- Hot global sites follow removal, a metatable on the globals, growth and another `_ENV`.
local function get() return setting end
local function set(value) setting = value end
local function after(change) local first = get() for _ = 1, 100 do assert(get() == first) end print(change, first) end
after("undefined")
for i = 1, 100 do set(i) end after("defined")
set(nil) after("removed")
setmetatable(_G, { __index = function(_, name) return name .. "?" end, __newindex = function(_, name) print("refused", name) end })
after("with __index")
set(1) after("with __newindex")
rawset(_G, "setting", "raw") after("rawset")
setmetatable(_G, nil)
for i = 1, 2000 do _G["filler" .. i] = i end after("grown")
for i = 1, 2000 do _G["filler" .. i] = nil _G["other" .. i] = i end set("moved") after("churned")
local maker = load("local _ENV = ... return function() return setting end")
local a, b = maker({ setting = "a" }), maker({ other = 0, setting = "b" })
for _ = 1, 100 do assert(a() == "a" and b() == "b") end
debug.setupvalue(a, 1, { setting = "swapped" })
print(a(), b())
