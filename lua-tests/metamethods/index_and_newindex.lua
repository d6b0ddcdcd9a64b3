-- `__index` and `__newindex` fire only for absent keys, and follow tables until they meet a function.
local base = setmetatable({ inherited = false }, { __index = function(t, key) return tostring(key) .. "?", "dropped" end })
local middle = setmetatable({}, { __index = base })
local object = setmetatable({ own = 1 }, { __index = middle })
print(object.own, object.inherited, object.other, object[1], object[nil], object[2.0], rawget(object, "other"))

local store = setmetatable({ known = 0 }, { __newindex = function(t, key, value) print("newindex", key, value) end })
local front = setmetatable({ own = 1, 10, nil, 30 }, { __newindex = store })
front.own, front.known = 2, 3
front.fresh = 4
front[2] = 20
front[nil] = 5
front.own = nil
front.own = 6
print(front.own, front.known, store.known, front[2])

print(setmetatable({}, { __index = "abc" }).len == string.len)
print(pcall(function() return setmetatable({}, { __index = 5 }).x end))
print(setmetatable({}, setmetatable({}, { __index = { __index = { x = "metamethods are read raw" } } })).x)
