-- No function assigns `step`, but the debug library can. Joining comes last, since a VM may remember it.
local template = [[
local function make()
  local step = 1
  return function() return step end, function() return function() return step end end
end
local step, variable = 1, 1000
local function open() return step end
local function bump() variable = variable + 1 end
local closed, nested = make()
local function paused()
  local step = 1
  coroutine.yield(function() return step end)
end
local co = coroutine.create(paused)
local _, suspended = coroutine.resume(co)
local other = make()
debug.setupvalue(other, 1, 1000)
local function surprise(now) if now then CHANGE end end
local sum = 0
for turn = 1, 3010 do
  sum = sum + open() + closed() + nested()() + suspended() + step
  xpcall(surprise, error, turn == 3000)
  bump()
  sum = sum + open() + closed() + nested()() + suspended() + step
end
return sum
]]
for _, change in ipairs {
  "debug.setupvalue(open, 1, 1000)",
  "debug.setupvalue(closed, 1, 0.5)",
  "debug.setupvalue(nested(), 1, '1000')",
  "debug.setupvalue(suspended, 1, 1000)",
  "debug.setlocal(3, 2, 1000)",
  "debug.setlocal(co, 1, 1, 1000)",
  "coroutine.close(co) debug.setupvalue(suspended, 1, 1000)",
  "debug.upvaluejoin(closed, 1, other, 1)",
  "debug.upvaluejoin(nested, 1, other, 1)",
  "debug.upvaluejoin(closed, 1, bump, 1)",
  "debug.upvaluejoin(bump, 1, open, 1)",
  "debug.upvaluejoin(bump, 1, closed, 1)",
} do
  print(change, assert(load((template:gsub("CHANGE", change))))())
end

local get = load("return answer", "=get", "t", { answer = 1 })
local sum = 0
for turn = 1, 3010 do
  sum = sum + get()
  pcall(debug.setupvalue, turn == 3000 and get or print, 1, { answer = 1000 })
end
print(sum)
