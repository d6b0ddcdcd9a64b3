-- heavy: recurses until the stack overflows
-- Recursive functions that are hot at a small depth then go deep, yield or collect at the bottom, and overflow.
local function nothing() return 0 end
local function descend(n, bottom)
  if n == 0 then return (bottom()) end
  local own = { n }
  return descend(n - 1, bottom) + own[1]
end
local function varied(n, ...)
  if n == 0 then return select("#", ...) end
  return 1 + varied(n - 1, ...)
end
local is_odd
local function is_even(n) if n == 0 then return true end return is_odd(n - 1) end
function is_odd(n) if n == 0 then return false end return is_even(n - 1) end
local function heat()
  for _ = 1, 500 do descend(10, nothing) varied(10, 1, 2) is_even(10) end
end

heat()
print(descend(20000, nothing), varied(20000, 1, 2, 3), is_even(300001))
print(descend(5000, function() collectgarbage() return 0.5 end))
heat()
local co = coroutine.wrap(descend)
co(5000, coroutine.yield)
print(co(0.25))
print(pcall(descend, 5000, function() error("at the bottom", 0) end))

-- Its frames are large, so that the stack is soon full.
local endless = load("local function f(n) local " .. ("_, "):rep(60) .. "_ return 1 + f(n + 1) end return f")()
for _ = 1, 2 do
  local ok, problem = pcall(endless, 1)
  print(ok, problem:find("stack overflow") ~= nil)
end

-- Protected calls and metamethods have a limit of their own.
local function protected(n)
  if n == 0 then return 0 end
  local ok, result = pcall(protected, n - 1)
  if not ok then error(result, 0) end
  return result + 1
end
local chain = setmetatable({}, { __index = function(t, n) return n == 0 and 0 or t[n - 1] + 1 end })
for _ = 1, 500 do protected(5 + chain[5]) end
print(protected(150), chain[150], select(2, pcall(protected, -1)):find("stack overflow") ~= nil)
print(select(2, pcall(function() return chain[-1] end)):find("stack overflow") ~= nil, protected(150))
