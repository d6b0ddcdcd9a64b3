-- A CPU-bound map, first in this VM and then on the workers. Prints the seconds that each took.

local task, worker = require "ciranda.task", require "ciranda.worker"

local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end

local list, expected = {}, {}
for i = 1, 128 do list[i] = 27 + i % 3 end

local start = task.now()
for i, n in ipairs(list) do expected[i] = fib(n) end
local middle = task.now()
local results = worker.map(fib, list):await()
print(middle - start, task.now() - middle)
assert(table.concat(results, " ") == table.concat(expected, " "))
