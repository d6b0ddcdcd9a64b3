-- An exchange matches the orders of several kinds of trader. Each side of its book is a balanced tree of price levels.

local function inherit(parent)
  local child = setmetatable({}, { __index = parent })
  child.__index = child
  return child
end

local seed = 8086
local function random(limit)
  seed = seed * 48271 % 2147483647
  return seed % limit + 1
end

local Node = inherit()

local function height(node) return node and node.height or 0 end
function Node.new(key, value) return setmetatable({ key = key, value = value, height = 1 }, Node) end
function Node:tilt() return height(self.left) - height(self.right) end
function Node:leftmost() return self.left and self.left:leftmost() or self end

function Node:measure()
  self.height = 1 + math.max(height(self.left), height(self.right))
  return self
end

function Node:rotate_left()
  local top = self.right
  self.right = top.left
  top.left = self:measure()
  return top:measure()
end

function Node:rotate_right()
  local top = self.left
  self.left = top.right
  top.right = self:measure()
  return top:measure()
end

function Node:balance()
  local tilt = self:tilt()
  if tilt > 1 then
    if self.left:tilt() < 0 then self.left = self.left:rotate_left() end
    return self:rotate_right()
  elseif tilt < -1 then
    if self.right:tilt() > 0 then self.right = self.right:rotate_right() end
    return self:rotate_left()
  end
  return self:measure()
end

local function insert(node, key, value)
  if not node then return Node.new(key, value) end
  if key < node.key then
    node.left = insert(node.left, key, value)
  else
    node.right = insert(node.right, key, value)
  end
  return node:balance()
end

local function remove(node, key)
  if key < node.key then
    node.left = remove(node.left, key)
  elseif key > node.key then
    node.right = remove(node.right, key)
  elseif node.left and node.right then
    local heir = node.right:leftmost()
    node.key, node.value = heir.key, heir.value
    node.right = remove(node.right, heir.key)
  else
    return node.left or node.right
  end
  return node:balance()
end

local SortedMap = inherit()
function SortedMap.new() return setmetatable({}, SortedMap) end
function SortedMap:put(key, value) self.root = insert(self.root, key, value) end
function SortedMap:delete(key) self.root = remove(self.root, key) end
function SortedMap:first() return self.root and self.root:leftmost().value end

function SortedMap:get(key)
  local node = self.root
  while node and node.key ~= key do
    if key < node.key then node = node.left else node = node.right end
  end
  return node and node.value
end

function SortedMap:values()
  local path, node = {}, self.root
  return function()
    while node do
      path[#path + 1] = node
      node = node.left
    end
    local top = table.remove(path)
    if not top then return nil end
    node = top.right
    return top.value
  end
end

-- Keys are prices times `sign`, so that the best level of either side comes first.
local Side = inherit()
function Side.new(sign) return setmetatable({ sign = sign, levels = SortedMap.new() }, Side) end
function Side:best() return self.levels:first() end

function Side:add(order)
  local level = self.levels:get(order.price * self.sign)
  if not level then
    level = { price = order.price, volume = 0, orders = {} }
    self.levels:put(order.price * self.sign, level)
  end
  table.insert(level.orders, order)
  level.volume, order.level = level.volume + order.size, level
end

function Side:reduce(order, size)
  local level = order.level
  order.size, level.volume = order.size - size, level.volume - size
  if level.volume == 0 then self.levels:delete(level.price * self.sign) end
end

function Side:depth(count)
  local volume = 0
  for level in self.levels:values() do
    volume, count = volume + level.volume, count - 1
    if count == 0 then break end
  end
  return volume
end

local Exchange = { sides = { buy = Side.new(-1), sell = Side.new(1) }, price = 10000, trades = 0, volume = 0 }
local OPPOSITE = { buy = "sell", sell = "buy" }

function Exchange:submit(trader, side, price, size)
  local order = { trader = trader, side = side, price = price, size = size }
  local other = self.sides[OPPOSITE[side]]
  while order.size > 0 do
    local level = other:best()
    if not level or level.price * other.sign > price * other.sign then break end
    local resting = level.orders[1]
    local traded = math.min(resting.size, order.size)
    if traded > 0 then
      order.size = order.size - traded
      other:reduce(resting, traded)
      trader:filled(side, level.price, traded)
      resting.trader:filled(resting.side, level.price, traded)
      self.price, self.trades, self.volume = level.price, self.trades + 1, self.volume + traded
    end
    if resting.size == 0 then table.remove(level.orders, 1) end
  end
  if order.size > 0 then self.sides[side]:add(order) end
  return order
end

function Exchange:cancel(order)
  if order.size > 0 then self.sides[order.side]:reduce(order, order.size) end
end

local Trader = inherit()
function Trader:new() return setmetatable({ cash = 0, shares = 0, open = {} }, self) end

function Trader:filled(side, price, size)
  local bought = side == "buy" and size or -size
  self.shares, self.cash = self.shares + bought, self.cash - bought * price
end

function Trader:place(side, price, size)
  table.insert(self.open, Exchange:submit(self, side, price, size))
  if #self.open > 12 then Exchange:cancel(table.remove(self.open, 1)) end
end

function Trader:act() self:place(random(2) == 1 and "buy" or "sell", Exchange.price + random(121) - 61, random(50)) end

local MarketMaker = inherit(Trader)
function MarketMaker:act()
  local middle = Exchange.price - math.floor(self.shares / 100)
  self:place("buy", middle - random(30), 20)
  self:place("sell", middle + random(30), 20)
end

local Follower = inherit(Trader)
function Follower:act()
  local pressure = Exchange.sides.buy:depth(5) - Exchange.sides.sell:depth(5)
  if math.abs(pressure) < 60 then return Trader.act(self) end
  self:place(pressure > 0 and "buy" or "sell", Exchange.price, random(20))
end

local ROUNDS = 3000
local kinds, traders = { Trader, MarketMaker, Trader, Follower }, {}
for index = 1, 32 do traders[index] = kinds[index % #kinds + 1]:new() end
for _ = 1, ROUNDS do
  for _, trader in ipairs(traders) do trader:act() end
end
print(string.format("%d trades, %d shares, last price %d", Exchange.trades, Exchange.volume, Exchange.price))
for index = 1, #kinds do print(string.format("%d shares, %d in cash", traders[index].shares, traders[index].cash)) end
