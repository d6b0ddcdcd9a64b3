-- dkjson: encodes a document with indentation and decodes it again.

local json, sample = require("dkjson"), require("sample")

local KEYS = { "id", "paid", "customer", "name", "city", "tags", "note", "items", "code", "quantity", "price" }
local orders, text = sample.orders(600), nil
for _ = 1, 8 do
  text = json.encode(orders, { indent = true, keyorder = KEYS })
  orders = assert(json.decode(text))
end
print(#text, sample.checksum(text), sample.worth(orders))
