-- A metamethod gets its operands in the order of the source, whichever of them is a constant.
local template = [[
  local Class = {}
  local function ordered(a, b) return type(a) == "table" and a.first == true end
  for _, event in ipairs { "eq", "lt", "le", "add", "mul", "band", "concat" } do Class["__" .. event] = ordered end
  local fixed, others = setmetatable({ first = true }, Class), { setmetatable({}, Class), setmetatable({}, Class) }
  local function test(other) return EXPRESSION end
  local count = 0
  for turn = 1, 3000 do count = count + (test(others[turn % 2 + 1]) and 1 or 0) end
  return count
]]
for _, operator in ipairs { "==", "~=", "<", "<=", ">", ">=", "+", "*", "&", ".." } do
  local function count(left, right) return load((template:gsub("EXPRESSION", left .. operator .. right)))() end
  print(operator, count("fixed ", " other"), count("other ", " fixed"), count("1 ", " fixed"), count("fixed ", " 1"))
end
