-- The condition of `repeat` sees the body's locals, and each pass has its own.
local n, getters = 0, {}
repeat
  local doubled = n * 2
  getters[#getters + 1] = function() doubled = doubled + 1 return doubled end
  n = n + 1
until doubled >= 4
print(n, getters[1](), getters[1](), getters[2](), getters[3]())

while true do
  local kept = n
  getters[1] = function() return kept end
  n = n + 1
  if n > 5 then break end
end
local reuses_the_register = "other"
print(getters[1](), reuses_the_register)
while false do print("never") end
while nil do print("never") end
repeat print("once") until true
repeat local stop = true if stop then break end until false
