-- A remainder by a power of two is worked out in line, and one by a whole number with integers.
local DIVIDENDS = { 0.0, -0.0, 5.5, -5.5, 8.0, -8.0, 5e-324, -5e-324, 2 ^ 53 + 2, 2 ^ 62, 1e300, -1e300, 1 / 0, 0 / 0, 7, 0.1 + 2 ^ 40 }

local function show(x) return x ~= x and "nan" or ("%.17g"):format(x) end

for _, divisor in ipairs { "1.0", "2.0", "2 ^ 32", "0.25", "-4.0", "3.0", "2147483647.0", "0.3", "0.0", "(1 / 0)" } do
  for _, form in ipairs { "x %% %s", "math.fmod(x, %s)" } do
    local remainders = assert(load(([[
      local list, results = ..., {}
      for i = 1, #list do local x = list[i]; results[i] = %s end
      return results
    ]]):format(form:format(divisor))))
    local list = {}
    for i = 1, 2500 do list[i] = i * 1.375 end
    local results = remainders(table.move(DIVIDENDS, 1, #DIVIDENDS, #list + 1, list))
    local row = { form:format(divisor) }
    for i = 2498, #list do row[#row + 1] = show(results[i]) end
    print(table.concat(row, " "))
  end
end
