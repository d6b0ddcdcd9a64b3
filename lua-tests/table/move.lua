-- `move` copes with overlap in both directions.
local function moved(...) print(table.concat(table.move({ 1, 2, 3, 4, 5 }, ...), " ")) end
moved(1, 3, 3) moved(3, 5, 1) moved(1, 5, 1) moved(1, 5, 6) moved(3, 2, 1) moved(2, 3, 2, { "a" }) moved(6, 7, 4)
local max = math.maxinteger
print(table.move({ "x" }, 1, 1, max)[max], table.move({ [-2] = "y" }, -2, -2, 1)[1])
print(pcall(table.move, {}, 0, max, 1)) print(pcall(table.move, {}, 1, 2, max)) print(pcall(table.move, {}, 1, 2)) print(pcall(table.move, {}, 1, 2, 3, 4))
