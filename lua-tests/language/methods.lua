-- Method calls and definitions, and calls without parentheses.
local shop = { stock = { count = 0 } }
function shop.stock:add(n) self.count = self.count + (n or 1) return self end
function shop.stock.peek(stock) return stock.count end
print(shop.stock:add():add(5):peek())
local evaluations = 0
local function stock() evaluations = evaluations + 1 return shop.stock end
stock():add()
print(evaluations)
local function show(value) print(type(value)) return show end
show "text" [[long]] { 1 } (2)
print(("%d!"):format(3):rep(2), #("abc"):upper())
