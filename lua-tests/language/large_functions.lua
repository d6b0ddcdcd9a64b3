-- Functions with more constants, fields, children and jump distance than a narrow operand holds.
local parts = { "local t, sum = {}, 0" }
for i = 1, 700 do
  parts[#parts + 1] = ("t.field%d = %d.5 sum = sum + t.field%d * %d.25 global%d = function() return %d end"):format(i, i, i, i, i, i)
end
parts[#parts + 1] = "function t:last() return self.field700 end"
parts[#parts + 1] = "print(sum, t:last(), global700(), sum == 1234.75, t.field699 < 699.75)"
parts[#parts + 1] = "if ... then return t.missing.field else return t:absent() end"
local chunk = assert(load(table.concat(parts, " "), "=s"))
print(pcall(chunk, true))
print(pcall(chunk, false))
local body = ("n = n + 1 "):rep(5000)
print(load("local n = 0 for i = 1, 3 do if i ~= 2 then " .. body .. " end end while n < 12000 do " .. body .. " end return n")())
