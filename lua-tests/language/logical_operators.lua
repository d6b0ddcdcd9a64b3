-- `and`, `or` and `not` in every nesting give the same truth as a value and as a condition.
local values = { n = 3, nil, false, 0 }
for _, source in ipairs {
  "a and b", "a or b", "not a", "a and b or c", "a or b and c", "(a or b) and c", "not a and b or not c",
  "not (a and b) and c", "a == b or c", "a and b == c", "not not (a or b)", "a and (b or (c and 7))", "(a and nil) or c",
  "(a or true) and (b ~= nil)", "false or a", "1 and a or 2",
} do
  local value = load("local a, b, c = ... return " .. source)
  local branch = load("local a, b, c = ... if " .. source .. " then return true else return false end")
  local in_place = load("local a, b, c = ... a = " .. source .. " return a")
  local row = {}
  for i = 0, 26 do
    local a, b, c = values[i % 3 + 1], values[i // 3 % 3 + 1], values[i // 9 + 1]
    assert(branch(a, b, c) == not not value(a, b, c) and in_place(a, b, c) == value(a, b, c), source)
    row[#row + 1] = tostring(value(a, b, c)):sub(1, 1)
  end
  print(table.concat(row), source)
end
