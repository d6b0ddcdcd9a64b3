-- `insert` and `remove` at every position, and just outside.
local function show(t, ...) print(table.concat(t, " "), ...) end
for position = 0, 5 do
  local t = { "a", "b", "c" }
  show(t, pcall(table.insert, t, position, "X"))
  t = { "a", "b", "c" }
  show(t, pcall(table.remove, t, position))
end
local t = {}
print(table.remove(t), table.remove(t, 0), table.remove(t, 1), table.remove({ [0] = "zero" }))
table.insert(t, nil) table.insert(t, "x") table.insert(t, 1.0, "y")
show(t, #t)
print(pcall(table.insert, t)) print(pcall(table.insert, t, 1, 2, 3)) print(pcall(table.insert, nil, 1)) print(pcall(table.insert, t, "x", 1))
