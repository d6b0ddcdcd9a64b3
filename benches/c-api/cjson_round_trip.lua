local cjson = require "cjson"

local orders = {}
for id = 1, 300 do
  local lines = {}
  for line = 1, id % 5 + 1 do lines[line] = { sku = "item-" .. id * line, count = line, price = id / 4 } end
  orders[id] = { id = id, customer = { name = "Customer " .. id, city = "São Paulo" }, paid = id % 3 == 0, lines = lines }
end

local bytes = 0
for _ = 1, 300 do
  local text = cjson.encode(orders)
  orders, bytes = cjson.decode(text), bytes + #text
end
print(bytes, #orders)
