-- `count` rises with what is kept, falls when it is dropped, and stays bounded under garbage.
-- heavy: makes 100,000 objects of each kind
local function kilobytes() collectgarbage() return collectgarbage("count") end
local start = kilobytes()
local big = ("x"):rep(1 << 20)
print(kilobytes() - start >= 1024)
big = nil
print(kilobytes() - start < 16)
for _, make in ipairs {
  function(i) return { i } end, function(i) return "text " .. i end, function(i) return function() return i end end,
  function(i) return { ["key" .. i] = i } end, function() return coroutine.create(print) end,
} do
  local peak = 0
  for i = 1, 100000 do
    make(i)
    if i % 1000 == 0 then peak = math.max(peak, collectgarbage("count")) end
  end
  print(peak - start < 4096)
end
