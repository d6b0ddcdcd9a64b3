-- Blocking work goes to a pool of threads while the other tasks run.

local task, worker = require "ciranda.task", require "ciranda.worker"

local function count_primes(limit)
  local composite, count = {}, 0
  for n = 2, limit do
    if not composite[n] then
      count = count + 1
      for multiple = n * n, limit, n do composite[multiple] = true end
    end
  end
  return count
end

local primes = worker.spawn(count_primes, 50000)
for turn = 1, 3 do
  print("the main task has turn " .. turn)
  task.yield()
end
print("primes up to 50000: " .. primes:await())
