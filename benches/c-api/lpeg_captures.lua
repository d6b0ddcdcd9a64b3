local lpeg = require "lpeg"
local P, R, S, V, C, Cg, Cs, Ct = lpeg.P, lpeg.R, lpeg.S, lpeg.V, lpeg.C, lpeg.Cg, lpeg.Cs, lpeg.Ct

local space, name = S " \n" ^ 0, R("az", "AZ") * R("az", "AZ", "09") ^ 0
local function token(pattern) return pattern * space end
local function binary(operand, operators)
  return lpeg.Cf(operand * Cg(token(C(S(operators))) * operand) ^ 0, function(left, operator, right)
    return { operator, left, right }
  end)
end
local program = P {
  space * Ct(V "statement" ^ 0) * -1,
  statement = Ct(Cg(token(C(name)), "target") * token "=" * Cg(V "sum", "value") * token ";"),
  sum = binary(V "product", "+-"),
  product = binary(V "atom", "*/"),
  atom = token(R "09" ^ 1 / tonumber) + token(C(name)) + token "(" * V "sum" * token ")",
}
local shout = Cs((name / string.upper + 1) ^ 0)

local lines = {}
for line = 1, 1000 do lines[line] = ("total%d = (price%d + %d) * count - tax / 100;"):format(line, line % 17, line) end
local source, size = table.concat(lines, "\n"), 0
for _ = 1, 120 do size = size + #program:match(source) + #shout:match(source) end
print(size)
