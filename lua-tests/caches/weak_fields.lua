-- A field that the collector clears is absent at a hot site.
local mt = { __mode = "v", __index = { item = "default" }, __newindex = function(t, k, v) print("stored anew") rawset(t, k, v) end }
local strong = {}
local holder = setmetatable({ item = strong }, mt)
local function get() return holder.item end
local function set(value) holder.item = value end
for _ = 1, 200 do set(strong) assert(get() == strong) end
strong = nil
collectgarbage()
print(get())
set("text")
print(get())

local parent = { item = "inherited" }
holder = setmetatable({}, setmetatable({ __index = parent }, { __mode = "v" }))
for _ = 1, 200 do assert(get() == "inherited") end
parent = nil
collectgarbage()
print(get())
