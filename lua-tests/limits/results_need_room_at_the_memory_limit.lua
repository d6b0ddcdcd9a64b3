-- flags: --max-memory 300K
-- ciranda only: the reference has no memory limit
-- heavy: fills the heap many times
-- With the heap full of garbage, a library function must grow its stack to return. One of these frame sizes needs that.
local function fill()
  local list
  pcall(function() while true do list = { list } end end)
  list = nil
end
local failures = 0
for size = 10, 40 do
  local source = "return function(" .. ("a, "):rep(size) .. "z) coroutine.yield() local whole = math.modf(1.5) return whole end"
  local co = coroutine.create(load(source)())
  coroutine.resume(co)
  fill()
  if not coroutine.resume(co) then failures = failures + 1 end
  collectgarbage()
end
print(failures)
