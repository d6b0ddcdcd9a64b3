-- The programs written for coro.lua run unchanged on ciranda.coro.

coro = require "ciranda.coro"
package.loaded.coro = coro

local folder = arg[0]:match("^(.-)[^/\\]*$")
for _, program in ipairs { "symmetric_transfer.lua", "ring.lua", "symmetric_rules.lua" } do
  print("-- " .. program)
  dofile(folder .. program)
end
