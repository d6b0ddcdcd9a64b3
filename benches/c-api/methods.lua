local module, sum = require "module", 0
for _ = 1, 500000 do
  local counter = module.new_counter()
  for step = 1, 10 do sum = sum + counter:advance(step) end
end
print(sum)
