-- Three symmetric coroutines pass a number round, each adding 10.
-- Every variable is global, so the lines can also be typed into a REPL started in this folder.

package.path = (arg and arg[0] or ""):match("^(.-)[^/\\]*$") .. "?.lua;" .. package.path
require "coro"

foo1 = coro.create(function(value)
  print("1: foo1 received value " .. value)
  value = coro.transfer(foo2, value + 10)
  print("2: foo1 received value " .. value)
  value = coro.transfer(coro.main, value + 10)
  print("3: foo1 received value " .. value)
  coro.transfer(coro.main, value + 10)
end)

foo2 = coro.create(function(value)
  print("1: foo2 received value " .. value)
  value = coro.transfer(coro.main, value + 10)
  print("2: foo2 received value " .. value)
  coro.transfer(foo1, value + 10)
end)

function main()
  local value = coro.transfer(foo1, 0)
  print("1: main received value " .. value)
  value = coro.transfer(foo2, value + 10)
  print("2: main received value " .. value)
  value = coro.transfer(foo1, value + 10)
  print("3: main received value " .. value)
end

coro.main = main
coro.current = main
main()
