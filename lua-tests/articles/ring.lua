-- The main program and two coroutines stand in a ring, with no run loop of their own:
-- yielding swaps to the next member, and terminating leaves the ring and swaps to the next.

package.path = arg[0]:match("^(.-)[^/\\]*$") .. "?.lua;" .. package.path
require "coro"

local next_of, previous_of = { [coro.main] = coro.main }, { [coro.main] = coro.main }

local function link(first, second)
  next_of[first], previous_of[second] = second, first
end

local function yield()
  coro.transfer(next_of[coro.current])
end

local function terminate()
  local leaving = coro.current
  local successor = next_of[leaving]
  link(previous_of[leaving], successor)
  next_of[leaving], previous_of[leaving] = nil, nil
  coro.transfer(successor)
end

--- Adds a member just before the current one, so that its turn comes last.
local function join(name)
  local member = coro.create(function()
    print(name .. " 1")
    yield()
    print(name .. " 2")
    terminate()
  end)
  link(previous_of[coro.current], member)
  link(member, coro.current)
end

join("entry-a")
join("entry-b")
print("main-start")
yield()
print("main-middle")
yield()
print("main-done")
