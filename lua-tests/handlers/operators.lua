-- Every operator, with registers and constants on either side, gives the same in the interpreter's
-- handlers as in the machine, whichever values a site has seen before. A hook selects the machine.

local constants = { "0", "-3", "8", "0.5", "2.0", "9007199254740993", "0x7fffffffffffffff", "0x8000000000000000", "'7'", "nil", "true" }
local overloads = {}
for event in ("add sub mul mod pow div idiv band bor bxor shl shr lt le eq"):gmatch("%a+") do
  overloads["__" .. event] = function(a, b) return event .. type(a) .. type(b) end
end
local values = {
  5, -7, 2.5, 0, 8.0, 2 ^ 53, math.mininteger, math.maxinteger, 0 / 0, "7", false, setmetatable({}, overloads),
}

local function describe(ok, result)
  return ok and ("%q"):format(result) or result
end

local checked = 0

-- Each starting point makes the site learn other types first.
local function check(body)
  local source = "local a, b = ... " .. body
  local slow = assert(load(source, "=site"))
  local expected = {}
  debug.sethook(function() end, "", 1 << 30)
  for i = 1, 2 * #values do
    expected[i] = describe(pcall(slow, values[(i + 1) // 2], values[i // 2 % #values + 1]))
  end
  debug.sethook()
  for _, start in ipairs { 0, 3, 4, 5 } do
    local fast = assert(load(source, "=site"))
    for step = 0, #expected - 1 do
      local i = (start + step) % #expected + 1
      local actual = describe(pcall(fast, values[(i + 1) // 2], values[i // 2 % #values + 1]))
      assert(actual == expected[i], body)
    end
  end
  checked = checked + 1
end

local function check_operands(template, operator)
  check(template:format("a", operator, "b"))
  for _, constant in ipairs(constants) do
    check(template:format("a", operator, "(" .. constant .. ")"))
    check(template:format("(" .. constant .. ")", operator, "a"))
  end
end

for operator in ("+ - * % ^ / // & | ~ << >>"):gmatch("%S+") do
  check_operands("return %s %s %s", operator)
end
for operator in ("== < <="):gmatch("%S+") do
  check_operands("return %s %s %s", operator)
  check_operands("if %s %s %s then return 1 end return 2", operator)
  check_operands("if not (%s %s %s) then return 1 end return 2", operator)
end
for operator in ("- ~ not #"):gmatch("%S+") do
  check(("return %s a"):format(operator))
end
print(checked)
