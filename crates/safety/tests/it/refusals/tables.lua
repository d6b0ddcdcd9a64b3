local list, record, map = {}, { a = 1, b = 2 }, {}
for i = 1, 70 do list[i] = i end
for i = 1, 60 do list[i] = nil end
for i = 71, 130 do list[i] = i end
record.c, record.d, record.e, record.f = 3, 4, 5, {}
record[1.5], record[true] = 6, 7
for i = 12, 1, -1 do map[i], map["k" .. i] = i, { i } end
local packed = table.pack(table.unpack(map))
table.insert(packed, 1, 13)
table.move(packed, 1, 13, 10)
table.sort(packed, function(a, b) return a > b end)
local weak = setmetatable({ [record] = {} }, { __mode = "k", __gc = function() end })
local count = 0
for _, t in ipairs { list, record, map, weak } do for _ in pairs(t) do count = count + 1 end end
return count .. " " .. table.concat(packed, ",")
