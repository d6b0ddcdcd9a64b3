-- One call checks only that `f` is a closure, and another inlines it and loads its upvalues.
local function adder(a, b, c) return function(x) return x + a + b + c end end
local function stop1() local t <close> = nil return 1 end
local function stop2() local t <close> = nil return 2 end
local function run(job)
  local f, n, s = job.f, job.n, 0
  for i = 1, 6 do
    if i > n then s = s + f(0) break end
    s = s + f(i)
  end
  return s
end
local jobs = { {f = adder(1, 2, 3), n = 6}, {f = stop1, n = 0}, {f = adder(4, 5, 6), n = 6}, {f = stop2, n = 0} }
local sum = 0
for i = 1, 10000 do sum = sum + run(jobs[i % 4 + 1]) end
print(sum)
