-- A function mapped over a list on all cores. The results keep the order of the list.

local worker = require "ciranda.worker"

local function steps(n)
  local count = 0
  while n > 1 do
    n, count = n % 2 == 0 and n // 2 or 3 * n + 1, count + 1
  end
  return count
end

local function longest_collatz(range)
  local best = { steps = -1 }
  for n = range.from, range.to do
    local count = steps(n)
    if count > best.steps then best = { start = n, steps = count } end
  end
  return best
end

local ranges = {}
for i = 1, 4 do ranges[i] = { from = i * 250 - 249, to = i * 250 } end
for i, best in ipairs(worker.map(longest_collatz, ranges):await()) do
  print(string.format("%d..%d: %d takes %d steps", ranges[i].from, ranges[i].to, best.start, best.steps))
end
