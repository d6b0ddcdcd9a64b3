local function sum(n, ...)
  if n == 0 then return select("#", ...) end
  return 1 + sum(n - 1, n, ...)
end
local function counter()
  local count = 0
  return function() count = count + 1 return count end
end
local tick = counter()
local proxy = setmetatable({}, {
  __index = function(_, key) return key .. tick() end,
  __newindex = function(t, key, value) rawset(t, key, { value, tick() }) end,
  __call = function(_, ...) return { tick(), ... } end,
  __concat = function() return "joined" .. tick() end,
  __lt = function() return { tick() } end,
})
proxy.stored = 1
local function tail(n, ...) if n == 0 then return ... end return tail(n - 1, n, ...) end
return table.concat({ sum(20), proxy.name, #proxy(1, 2), 1 .. proxy .. 2, tostring(proxy < proxy), tick(), tail(30) }, " ")
