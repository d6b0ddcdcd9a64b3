-- When cycles come in generational mode, and what each kind frees.
-- heavy: counts the cycles that allocation causes
-- ciranda only: the reference starts no major cycle unless the heap grows
local function count_cycles(bytes)
  local cycles, is_counting = 0, true
  local function arm() setmetatable({}, { __gc = function() cycles = cycles + 1; if is_counting then arm() end end }) end
  collectgarbage()
  arm()
  for _ = 1, bytes // 1000 do local _ = ("x"):rep(1000) end
  is_counting = false
  return cycles
end
collectgarbage("generational", 10)
local often = count_cycles(8 << 20)
collectgarbage("generational", 80)
print("the minor multiplier spaces the cycles", often > 4 * count_cycles(8 << 20))

local function peak_growth(major_multiplier)
  collectgarbage("generational", 20, major_multiplier)
  local ring = {}
  for i = 1, 4000 do ring[i] = ("x"):rep(1000) end
  collectgarbage()
  local base, peak = collectgarbage("count"), 0
  for i = 1, 16000 do
    ring[i % 4000 + 1] = ("x"):rep(1000)
    peak = math.max(peak, collectgarbage("count"))
  end
  return peak / base
end
print("the major multiplier bounds old garbage", peak_growth(25) < 1.6, peak_growth(200) > 2)

collectgarbage("generational", 20, 100)
local weak = setmetatable({}, { __mode = "v" })
local old = {}
weak.old = old
collectgarbage()
old, weak.young = nil, {}
print("a step is a minor cycle", collectgarbage("step"), weak.young, weak.old ~= nil)
repeat local _ = ("x"):rep(1000) until not weak.old
print("an old object is freed though the heap does not grow")

old = {}
weak.old = old
collectgarbage()
old = nil
repeat collectgarbage("step") until not weak.old
print("steps alone free it too")
