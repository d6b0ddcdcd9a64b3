-- Arithmetic, comparison and indexing that ran hot on one type are right on every other.
local mt = {}
for _, event in ipairs { "add", "mul", "mod", "idiv", "lt", "unm" } do mt["__" .. event] = function() return event end end
local values = { 7, -2.5, "3", setmetatable({ "item" }, mt), math.maxinteger, 1.0, true }
for _, source in ipairs { "a + b", "a * 2", "a % b", "b // a", "a < b", "a < 5", "-a", "a == 1", "({ 'one' })[a]", "a .. ''" } do
  local rows = {}
  for _, warm in ipairs { 3, 1.5 } do
    local site, row = load("local a, b = ... return " .. source), {}
    for i, value in ipairs(values) do
      for _ = 1, 50 do site(warm, warm) end
      local ok, result = pcall(site, value, 2)
      row[i] = ok and tostring(result) or "error"
    end
    rows[#rows + 1] = table.concat(row, " ")
  end
  assert(rows[1] == rows[2])
  print(source, rows[1])
end
