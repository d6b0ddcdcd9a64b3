-- A field that hot code has always found is cleared by the collector, also when a finaliser brings its value back.
local template = [[
local anchors, revived = {}, nil
local Weak = setmetatable({}, { __mode = "v" })
local function fill(finaliser)
  anchors[1] = setmetatable({ size = 1 }, { __gc = finaliser })
  Weak.NAME = anchors[1]
end
local function revive(object) revived = object end
local function surprise(now) if now then anchors[1] = nil collectgarbage() end end
local function size_in(t) local found = t.NAME return found and found.size or 1000 end
local object = setmetatable({}, { __index = Weak })
fill(FINALISER)
local sum = 0
for turn = 1, 3010 do
  sum = sum + size_in(SOURCE)
  xpcall(surprise, error, turn == 3000)
end
return sum, revived and revived.size
]]
local cases = 0
for _, finaliser in ipairs { "nil", "revive" } do
  for _, source in ipairs { "Weak", "object" } do
    cases = cases + 1
    print(finaliser, source, load((template:gsub("FINALISER", finaliser):gsub("SOURCE", source):gsub("NAME", "item" .. cases)))())
  end
end

-- The metatable itself is weak, so it loses its handler.
local anchors = {}
local Class = setmetatable({}, { __mode = "v" })
local function fill()
  anchors[1] = { inherited = 1 }
  Class.__index = anchors[1]
end
local function surprise(now) if now then anchors[1] = nil collectgarbage() end end
fill()
local object, sum = setmetatable({}, Class), 0
for turn = 1, 3010 do
  sum = sum + (object.inherited or 1000)
  xpcall(surprise, error, turn == 3000)
end
print(sum)

-- Code that has called a closure does not keep it alive.
local watch = setmetatable({}, { __mode = "k" })
local function apply(f, n)
  local total = 0
  for turn = 1, n do total = total + f(turn) end
  return total
end
local function use_once()
  local held = { 2 }
  local function double(x) return x * held[1] end
  watch[double], watch[held] = true, true
  return apply(double, 5000)
end
print(use_once())
collectgarbage()
print(next(watch), apply(function(x) return x end, 5000))
