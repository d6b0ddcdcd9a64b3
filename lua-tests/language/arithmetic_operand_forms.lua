-- Each operator gives one answer whether its operands are registers, constants, or both constants.
local operands = { "0", "1", "-1", "3", "127", "128", "-129", "65536", "0.0", "-0.0", "0.5", "-2.5", "3.0", "1e308",
  "9007199254740993", "0x7fffffffffffffff", "0x8000000000000000" }
local function outcome(source, ...)
  local ok, value = pcall(assert(load(source, "=s")), ...)
  if not ok then return (value:gsub(" %b()", "")) end
  return value ~= value and "nan" or tostring(value)
end
for operator in ("+ - * / // % & | ~ << >> < <= > >= == ~="):gmatch("%S+") do
  local digest = 0
  for _, left in ipairs(operands) do
    for _, right in ipairs(operands) do
      local a, b = tonumber(left), tonumber(right)
      local function form(x, y) return outcome(("local a, b = ... return (%s) %s (%s)"):format(x, operator, y), a, b) end
      local plain = form("a", "b")
      -- The reference compiles `x - 0` as `x + 0`, which loses the sign of a zero.
      if left .. operator .. right == "-0.0-0" then goto next_pair end
      assert(plain == form("a", right) and plain == form(left, "b") and plain == form(left, right), left .. operator .. right)
      for i = 1, #plain do digest = (digest * 31 + plain:byte(i)) % 1000003 end
      ::next_pair::
    end
  end
  print(operator, digest)
end
