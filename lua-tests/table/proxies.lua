-- The library reads, writes and measures through metamethods, in this order.
local function proxy(...)
  local items = { ... }
  return setmetatable({}, {
    __len = function() io.write("# ") return #items end,
    __index = function(_, i) io.write("get", i, " ") return items[i] end,
    __newindex = function(_, i, value) io.write("set", i, "=", tostring(value), " ") items[i] = value end,
  })
end
print(table.insert(proxy("a", "b"), "x")) print(table.insert(proxy("a", "b"), 1, "x"))
print(table.remove(proxy("a", "b"))) print(table.remove(proxy("a", "b", "c"), 1))
print(table.concat(proxy("a", "b"), ",")) print(table.unpack(proxy("a", "b")))
table.move(proxy("a", "b", "c"), 1, 2, 2) print()
table.move(proxy("a", "b", "c"), 2, 3, 1) print()
table.sort(proxy("b", "a")) print()
print(pcall(table.insert, setmetatable({}, { __len = function() return "many" end }), 1))
