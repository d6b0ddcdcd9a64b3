-- Numeric loops: their types, their ends and their overflow.
local function run(...)
  local seen, first, last, step = {}, ...
  local ok, message = pcall(function()
    for i = first, last, step do
      seen[#seen + 1] = tostring(i)
      if #seen == 5 then break end
    end
  end)
  print(ok and "[" .. table.concat(seen, " ") .. "]" or message)
end
local max, min = math.maxinteger, math.mininteger
run(1, 3, 1) run(3, 1, -1) run(1, 0, 1) run(0, 1, -1) run(1, 10, 4) run(1, 2.9, 1) run(3, 0.1, -1)
run(1.0, 3, 1) run(1, 2, 0.5) run(1, 0, -0.25) run(0.5, 0.5, 1)
run(max - 1, max, 1) run(min + 1, min, -1) run(min, max, max) run(max, min, min) run(max - 1, math.huge, 1)
run(min + 1, -math.huge, -1) run(1, -math.huge, 1) run(1, 0 / 0, 1) run(1, 1e300, max)
run(1, 2, 0) run(1, 2, 0.0) run(nil, 2, 1) run(1, {}, 1) run(1, 2, false) run("a", 2, 1)

local limit = 3
for i = 1, limit do
  io.write(i, " ")
  i, limit = i * 10, 100
end
print()
