-- A `<close>` variable or a loop's fourth value has always been nil, and then has to be closed on each way out.
local template = [[
local closed = {}
local closer = setmetatable({}, { __close = function(_, problem) closed[#closed + 1] = tostring(problem) end })
local closers, divisors = { [true] = closer }, { [false] = 1, [true] = 0 }
local function step(limit, at) if at < limit then return at + 1 end end
local function same(value) closed.calls = (closed.calls or 0) + #closed return value end
local function body(closing, divisor)
  BODY
end
local sum = 0
for turn = 1, 2003 do
  local ok, result = pcall(body, closers[turn > 2000], divisors[turn == 2002])
  sum = sum + (ok and result or 1000)
end
return sum, closed.calls, table.concat(closed, "; ")
]]
for _, body in ipairs {
  "local _ <close> = closing return 1 // divisor",
  "local _ <close> = closing return same(1 // divisor)",
  "do local _ <close> = closing divisor = 1 // divisor end return same(divisor)",
  "for _ in step, 2, 0, closing do divisor = 1 // divisor end return same(1)",
  "for at in step, 2, 0, closing do if at == 2 then return same(1 // divisor) end end",
  "for at in step, 3, 0, closing do if at > divisor then break end end return same(1)",
  "for _ in next, { 1, 2 }, nil, closing do divisor = 1 // divisor end return same(1)",
  "for at in step, 2000 * (1 - divisor) + 1, 0, closing do if at == 1500 then goto out end end ::out:: return same(1)",
} do
  print(load((template:gsub("BODY", body)), "=case")())
end
