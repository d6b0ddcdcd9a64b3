local add, sum = require("module").add, 0
for turn = 1, 20000000 do sum = add(sum, turn) end
print(sum)
