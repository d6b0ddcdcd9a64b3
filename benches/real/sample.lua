-- module: the data that the programs of this folder work on, and a checksum of their results.

local sample = {}

local CITIES = { "Recife", "Olinda", "São Paulo", "Itamaracá", "Belém" }
local NOTES = { "leave at the \"side\" door", "fragile\n\tthis way up", "a/b\\c", "call first <after 6>" }

--- A list of `count` orders: nested records with strings, numbers and booleans.
function sample.orders(count)
  local orders = {}
  for id = 1, count do
    local items = {}
    for i = 1, id % 5 + 1 do
      items[i] = { code = "item-" .. (id * i) % 311, quantity = i, price = (id * 7 + i) % 400 + 0.25 }
    end
    orders[id] = {
      id = id,
      paid = id % 3 ~= 0,
      customer = { name = "customer " .. id % 97, city = CITIES[id % #CITIES + 1], tags = { "new", "tier" .. id % 4 } },
      note = NOTES[id % #NOTES + 1],
      items = items,
    }
  end
  return orders
end

--- What a list of orders is worth, as text.
function sample.worth(orders)
  local sum = 0
  for _, order in ipairs(orders) do
    for _, item in ipairs(order.items) do sum = sum + item.quantity * item.price end
  end
  return string.format("%.2f", sum)
end

--- A checksum that depends on every byte of `text` and on their order.
function sample.checksum(text)
  local sum = 0
  for i = 1, #text do sum = (sum * 31 + text:byte(i)) % 1000003 end
  return string.format("%d", sum)
end

return sample
