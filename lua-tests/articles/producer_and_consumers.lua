-- One producer and two consumers. The channel's capacity holds the producer back.
-- flags: --virtual-time

local task = require "ciranda.task"

local function log(...) print(string.format("%4.1f", task.now()), string.format(...)) end

local function produce(orders)
  local _ <close> = orders
  for order = 1, 8 do
    orders:send(order)
    log("placed order %d", order)
  end
end

local function consume(orders, name, seconds)
  for order in orders.recv, orders do
    task.sleep(seconds)
    log("%s cook finished order %d", name, order)
  end
end

task.scope(function(scope)
  local orders = task.channel(2)
  scope:spawn(produce, orders)
  scope:spawn(consume, orders, "quick", 1)
  scope:spawn(consume, orders, "slow", 2.5)
end)
log("the kitchen closes")
