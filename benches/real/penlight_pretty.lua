-- Penlight: pretty-prints nested tables, reads them back, then copies and compares them.

local pretty, tablex, sample = require("pl.pretty"), require("pl.tablex"), require("sample")

local orders, text = sample.orders(300), nil
for _ = 1, 8 do
  text = pretty.write(orders)
  local copy = tablex.deepcopy(assert(pretty.read(text)))
  assert(tablex.deepcompare(orders, copy))
  orders = copy
end
print(#text, sample.worth(orders))
