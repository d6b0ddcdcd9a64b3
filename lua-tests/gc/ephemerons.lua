-- In a table with weak keys, a value lives only as long as its key does by other means.
local function count(t) collectgarbage() local n = 0 for _ in pairs(t) do n = n + 1 end return n end
local map, other = setmetatable({}, { __mode = "k" }), setmetatable({}, { __mode = "k" })
;(function() local key = {} map[key] = { key } end)()
print("value refers to its key", count(map))
;(function() local a, b = {}, {} map[a], map[b] = b, a end)()
print("cycle", count(map))
local head = {}
;(function()
  local key = head
  for i = 1, 40 do local link = {}; (i % 2 == 0 and map or other)[key] = link key = link end
end)()
print("chain across two tables", count(map), count(other))
head = nil
print("chain dropped", count(map), count(other))
map[1], map.name, map[true] = {}, {}, {}
print("keys that are not objects", count(map))
