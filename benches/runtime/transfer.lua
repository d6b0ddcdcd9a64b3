-- A token circles a ring of symmetric coroutines. The argument names the library.

local coro = require((...))

local RING_SIZE, PASSES = 503, 10000000

local transfer, ring = coro.transfer, {}
for id = 1, RING_SIZE do
  ring[id] = coro.create(function(token)
    local neighbour = ring[id % RING_SIZE + 1]
    while token > 0 do token = transfer(neighbour, token - 1) end
    transfer(coro.main, id)
  end)
end

local start = os.clock()
assert(transfer(ring[1], PASSES) == PASSES % RING_SIZE + 1)
print((os.clock() - start) / PASSES * 1e9)
