-- The collector scans all the registers of a function that waits for a metamethod.
local mode, is_collected = "count", false
local inlined = setmetatable({}, { __index = function() collectgarbage(mode) end })
local native = setmetatable({}, { __call = function() collectgarbage(mode) end })
local called = setmetatable({}, { __index = function(...) return native(...) end })
local Finalised = { __gc = function() is_collected = true end }

local SOURCE = [[
  local proxy, Finalised, limit = ...
  local n, x = 0, 0
  do local a, b, c, d, e = 1, 2, 3, 4, setmetatable({}, Finalised) end
  repeat
    do local a, b, c, d, e, f, g, h = 1, 2, 3, 4, 5, 6, 7, 8 end
    x = (x * 3 + n) * 5 + (x >> 3) - (n ~ x) + (x & 7) * 9 + (n | 5) * 11 - (x << 2) + n * n
    local _ = proxy.field
    n = n + 1
  until n == limit
]]
for _, proxy in ipairs { inlined, called } do
  local wait = assert(load(SOURCE))
  mode = "count"
  for _ = 1, 3000 do wait(proxy, Finalised, 3) end
  collectgarbage()
  collectgarbage()
  mode, is_collected = "collect", false
  wait(proxy, Finalised, 5)
  print(is_collected)
end

-- The same for `__newindex`, beside a `<close>` variable, and after an exit from inlined code.
local rare, calls = -1, 0
local guarded = setmetatable({}, { __close = function() end, __newindex = function() collectgarbage(mode) end })
local exiting = setmetatable({}, { __index = function(_, n)
  calls = calls + 1
  if n == rare then collectgarbage() end
end })
local function step(n)
  calls = calls + 1
  if n == rare then return called end
end
local WIDER = SOURCE:gsub("d, e = 1, 2, 3, 4,", "d, e, f, g, h, i = 1, 2, 3, 4, 5, 6, 7, 8,"):gsub("g, h = [^e]*", "g, h, i, j, k = 1 ")
for _, case in ipairs {
  { guarded, (SOURCE:gsub("local _ = proxy.field", "proxy.field = 1")) },
  { guarded, (SOURCE:gsub("local _ = proxy.field", "proxy.field = 1"):gsub("proxy,", "proxy <close>,")) },
  { exiting, (SOURCE:gsub("proxy.field", "proxy[n]")) },
  { step, (WIDER:gsub("local _ = proxy.field", "local p = proxy(n) if p then local _ = p.field end")) },
} do
  local proxy, wait = case[1], assert(load(case[2]))
  mode, rare = "count", -1
  for _ = 1, 5000 do wait(proxy, Finalised, 3) end
  collectgarbage()
  collectgarbage()
  mode, rare, is_collected = "collect", 3, false
  wait(proxy, Finalised, 5)
  print(is_collected)
end

-- The function of a `pcall` has its registers among those of its caller, so none of them is cleared.
local unpack, random, bounds = table.unpack, math.random, { 7, 7 }
local function draw() local number = random(unpack(bounds)) return number end
local sevens = setmetatable({}, { __index = function()
  local _, number = pcall(draw)
  local a, b, c, d, e, f, g
  return number
end })
local right = 0
for i = 1, 10000 do if sevens[i] == 7 then right = right + 1 end end
print(right)
