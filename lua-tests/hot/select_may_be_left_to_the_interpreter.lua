-- select(n, ...) with n of both signs is left to the interpreter, whose handler does the call too.
local function pick(n, ...)
  local s = 0
  for i = 1, 20 do s = s + i end
  local v = select(n, ...)
  local ok, text = pcall(tostring, v)   -- compiled code waits after this, too
  return text
end
local bad = 0
for i = 1, 50000 do
  local n = i % 2 == 0 and 1 or -1
  local ok, v = pcall(pick, n, 10, 20, 30)
  if v ~= (n == 1 and "10" or "30") then bad = bad + 1 if bad < 3 then print(i, ok, v) end end
end
print("bad", bad)
