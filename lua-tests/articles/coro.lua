-- module: symmetric coroutines, built on Lua's asymmetric ones.
--
-- A coroutine never resumes another. It yields the name of its successor to a loop in the main
-- program, which does the resuming, so any number of transfers needs no more stack than one.

coro = {}

--- Identifies the main program. Any function will do; whoever replaces it also assigns `coro.current`.
coro.main = function() end

--- Whoever has control.
coro.current = coro.main

--- Makes a symmetric coroutine. `f` starts with the value of the first transfer to it.
function coro.create(f)
  return coroutine.wrap(function(value)
    f(value)
    error("coroutine ended without transferring control", 0)
  end)
end

--- Hands control and `value` to `k`, and returns the value with which control comes back.
function coro.transfer(k, value)
  if coro.current ~= coro.main then
    return coroutine.yield(k, value)
  end
  -- However the loop ends, even by an error, control is back in the main program.
  local _ <close> = setmetatable({}, { __close = function() coro.current = coro.main end })
  while k ~= coro.main do
    coro.current = k
    k, value = k(value)
  end
  return value
end

return coro
