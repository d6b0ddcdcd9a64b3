-- A seed fixes the sequence, which is the reference's.
print(math.randomseed(42))
print(math.random(), math.random(100), math.random(-5, 5), math.random(0), math.random(math.mininteger, math.maxinteger), math.random(7, 7))
print(math.randomseed(1, 2))
local rolls = {}
for i = 1, 20 do rolls[i] = math.random(6) end
print(table.concat(rolls))
local a, b = math.randomseed()
local first = math.random(0)
math.randomseed(a, b)
print(math.random(0) == first)
print(pcall(math.random, -1)) print(pcall(math.random, 2, 1)) print(pcall(math.random, 1, 2, 3)) print(pcall(math.random, 1.5))
