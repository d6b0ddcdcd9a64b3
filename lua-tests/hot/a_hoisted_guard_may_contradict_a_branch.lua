-- One path of a loop has only seen `value` be nil, and another is taken only when it is not.
local function measure(value, first, last, step)
  local sum = 0
  for index = first, last, step do
    if index % 2 == 0 then
      if value then goto present end
    end
    if value then sum = sum + 1000 end
    goto continue
    ::present::
    sum = sum + #type(value)
    ::continue::
  end
  return sum
end
local sum = measure(1, 0, 0, 2) + measure(nil, 1, 1, 1)
for _ = 1, 1000 do sum = sum + measure(nil, 1, 6, 1) + measure("a", 0, 8, 2) + measure(1, 0, 8, 2) end
print(sum, measure(true, 0, 3, 1))
