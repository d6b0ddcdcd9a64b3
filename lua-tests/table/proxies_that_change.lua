-- The library sees what a metamethod changes between two reads of a proxy.
local function proxy(change)
  local meta = {}
  function meta.__index(self, i)
    if i == 2 then change(self, meta) end
    return i < 5 and "m" .. i or nil
  end
  return setmetatable({}, meta)
end

local CHANGES = {
  function() end,
  function(self) rawset(self, 3, "raw") end,
  function(self) rawset(self, 1, 1) rawset(self, 2, 2) rawset(self, 3, 3) end,
  function(_, meta) meta.__index = function(_, i) if i < 5 then return i, "extra" end end end,
  function(_, meta) meta.__index = { [3] = "table", [4] = 4.5 } end,
  function(_, meta) meta.__index = function(...) return select("#", ...) == 2 and select(2, ...) < 5 and "vararg" or nil end end,
  function(self) setmetatable(self, nil) end,
  function() error("failed", 0) end,
}

for _, change in ipairs(CHANGES) do
  print(pcall(table.unpack, proxy(change), 1, 5))
  print(pcall(table.concat, proxy(change), ",", 1, 4))
  print(pcall(function() return table.unpack(table.move(proxy(change), 1, 5, 2, { 0 }), 1, 6) end))
  print(pcall(function()
    local seen = {}
    for i, item in ipairs(proxy(change)) do seen[i] = item end
    return table.concat(seen, " ")
  end))
end

-- No request is left open: the depth of calls does not grow, and a coroutine can still yield.
print(coroutine.wrap(function()
  for _ = 1, 300 do
    table.unpack(proxy(CHANGES[1]), 1, 3)
    table.sort({ 3, 1, 2 }, function(a, b) return a < b end)
    for _ in ipairs(proxy(CHANGES[1])) do end
  end
  coroutine.yield("yielded")
end)())
