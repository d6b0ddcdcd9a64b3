-- `concat`, `pack` and `unpack` over ranges.
local t, max = { "a", 2, 3.0, [0] = "zero", [-1] = "minus" }, math.maxinteger
print(table.concat(t), table.concat(t, ", "), table.concat(t, "-", 2), table.concat(t, 0, -1, 1), table.concat(t, "-", 3, 2), table.concat({}))
print(table.concat({ [max] = "end" }, "", max, max), pcall(table.concat, t, "", 1, 4))
print(pcall(table.concat, { true })) print(pcall(table.concat, t, {})) print(pcall(table.concat, "text"))
print(table.pack().n, table.pack(nil, nil).n, table.pack(1, nil, 3)[3])
print(table.unpack(t)) print(table.unpack(t, -1, 5)) print(table.unpack(t, 3, 2)) print(table.unpack(t, nil, 1)) print(table.unpack({ [max] = "end" }, max - 1, max))
print(pcall(table.unpack, t, 1, 1e7)) print(pcall(table.unpack, t, math.mininteger, max)) print(pcall(table.unpack))
