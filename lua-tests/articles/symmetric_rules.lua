-- What coro.lua promises besides the order of transfers.

package.path = arg[0]:match("^(.-)[^/\\]*$") .. "?.lua;" .. package.path
print("require returns the global:", require "coro" == coro)
print("main has control at first:", coro.current == coro.main)
print("main transfers to itself:", coro.transfer(coro.main, "same value"))

local curious
curious = coro.create(function() coro.transfer(coro.main, coro.current == curious) end)
print("a coroutine is current while it runs:", coro.transfer(curious))

print("returning is an error:", pcall(coro.transfer, coro.create(function() end)))
print("main has control after it:", coro.current == coro.main)

local ping, pong
local function bounce(partner)
  return coro.create(function(count)
    while count < 1000 do count = coro.transfer(partner(), count + 1) end
    coro.transfer(coro.main, count)
  end)
end
ping, pong = bounce(function() return pong end), bounce(function() return ping end)
print("transfers do not nest:", coro.transfer(ping, 0))
