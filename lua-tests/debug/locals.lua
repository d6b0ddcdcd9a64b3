-- Reading and writing locals and varargs.
local function list(level)
  local found = {}
  for i = 1, math.huge do
    local name, value = debug.getlocal(level + 1, i)
    if not name or name == "(temporary)" then break end
    found[i] = name == "(for state)" and name or name .. "=" .. tostring(value)
  end
  print(table.concat(found, " "))
end
local function sample(a, b, ...)
  do local gone = 0 end
  local folded <const> = 1
  local c = 3
  list(1)
  for i = 1, 1 do list(1) end
  for k, v in ipairs({ "x" }) do list(1) end
  print(debug.setlocal(1, 3, "changed"), c, debug.setlocal(1, 100, 0))
  print(debug.getlocal(1, -2)) print(debug.getlocal(1, -3))
  debug.setlocal(1, -1, "first")
  return ...
end
print(sample(1, 2, "x", "y"))
print(debug.getlocal(sample, 2), debug.getlocal(sample, 3), debug.getlocal(print, 1), pcall(debug.getlocal, 100, 1))
