-- A chain of 2,000 links is followed to its end.
local function chain(event, last)
  for _ = 1, 2000 do last = setmetatable({}, { [event] = last }) end
  return last
end
print(chain("__index", { x = "found" }).x)
local holder = { x = "old" }
chain("__newindex", holder).x = "new"
print(holder.x)
print(chain("__call", function(...) return select("#", ...) end)())
