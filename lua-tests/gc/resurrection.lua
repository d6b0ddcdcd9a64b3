-- A finaliser sees its object whole. Weak values go before it runs, and weak keys after.
local values, keys, saved = setmetatable({}, { __mode = "v" }), setmetatable({}, { __mode = "k" }), nil
;(function()
  local object = setmetatable({ child = { "intact" } }, { __gc = function(o) print(values[1], keys[o], o.child[1]) saved = o end })
  values[1], keys[object] = object, "still a key"
end)()
collectgarbage()
collectgarbage()
print(saved.child[1], keys[saved])
saved = nil
collectgarbage()
print(next(keys))

local lives = 0
local mt = {}
function mt.__gc(object) lives = lives + 1 if lives < 3 then setmetatable(object, mt) end end
;(function() setmetatable({}, mt) end)()
for _ = 1, 5 do collectgarbage() end
print(lives)
