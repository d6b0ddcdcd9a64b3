-- A free name is a field of whatever `_ENV` is in scope.
local print = print
value = "global"
do
  local _ENV = { value = "sandboxed" }
  created = 1
  print(value, created, string)
end
print(value, created, _ENV == _G, _G._G == _G)
local function within(_ENV) return function() count = count + 1 return count end end
print(within({ count = 1 })(), within({ count = 10 })())
print(pcall(within(nil)))
local logged = setmetatable({}, {
  __index = function(_, name) return "<" .. name .. ">" end,
  __newindex = function(_, name, new) print("set", name, new) end,
})
load("x = y", "=s", "t", logged)()
local function replace() _ENV = { value = "replaced" } end
replace()
print(value)
