-- A coroutine yields from small functions, metamethods and protected calls, rarely or in every turn.
local template = [[
local period, yield = ...
local function ask(n) if n % period == 0 then return yield(n) end return 1 end
local function relay(...) return ask(...), ... end
local proxy = setmetatable({}, {
  __index = function(_, n) return ask(n) end,
  __add = function(_, n) return ask(n) + 1 end,
  __le = function(_, n) return ask(n) == 1 end,
  __eq = function(_, other) return ask(other.n) == 1 end,
  __concat = function(_, n) return ask(n) end,
})
local function step(n, done) if not done then return ask(n) end end
local function iterate(n) for got in step, n do return got end end
local function fail(n) if ask(n) ~= 1 then error(7) end return 1 end
local sum = 0
for n = 1, 2000 do
  local before = { n = n }
  sum = sum + (USE) + before.n
end
return nil, sum
]]
for _, use in ipairs {
  "ask(n)",
  "select('#', relay(n, nil, nil)) + relay(n)",
  "proxy[n]",
  "proxy + n",
  "proxy <= n and 1 or 1000",
  "proxy ~= before and 1000 or 1",
  "proxy .. n",
  "iterate(n)",
  "select(2, pcall(ask, n))",
  "select(2, pcall(fail, n))",
  "select(-1, pcall(function() return pcall(relay, n) end))",
} do
  local sums = {}
  for index, period in ipairs { 1990, 2 } do
    local co = coroutine.wrap(load((template:gsub("USE", use))))
    local asked, sum = co(period, coroutine.yield)
    while asked do asked, sum = co(asked > 1900 and 0.5 or 1) end
    sums[index] = sum
  end
  print(use, table.unpack(sums))
end
