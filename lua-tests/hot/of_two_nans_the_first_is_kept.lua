-- ciranda only: in the reference, the C compiler chooses which of two NaNs is kept
-- The sum or product of two NaNs has the sign of the first, however the instructions are run.

local nan = 0 / 0
local opposite = -nan

local forms = {
  function(a, b) return a + b end,
  function(a, b) return a * b end,
  function(a, b) local pair = { x = a, y = b } return pair.x + pair.y end,
  function(a, b) return a * 1.0 + b end,
  function(a, b) return a + b * 2.0 end,
  function(a, b) return a * (b + 1) end,
  function(a, b) return a * b + b * a end,
  function(a, b) local sum = a for _ = 1, 2 do sum = sum + b end return sum end,
}

local function bits(number) return string.pack("d", number) end

assert(bits(nan) ~= bits(opposite))
local first, second = bits(nan), bits(opposite)
for index, form in ipairs(forms) do
  for _ = 1, 3000 do
    assert(bits(form(nan, opposite)) == first and bits(form(opposite, nan)) == second, index)
  end
end
print "ok"
