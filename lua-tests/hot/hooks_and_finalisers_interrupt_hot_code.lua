-- A hook that is set in a hot loop sees the rest of it, and what hooks and finalisers change is seen by the loop.
local function double(n) return n * 2 end
local function twice(n) return double(n) end
local template = [[
local twice, mask = ...
local events = {}
local function hook(event, line)
  events[#events + 1] = line or event
  if #events == 10 then debug.sethook() end
end
local function arm(now) if now then debug.sethook(hook, mask) end end
local sum = 0
for turn = 1, 3010 do
  arm(turn == 3000)
  sum = sum + twice(turn)
end
return sum, table.concat(events, " ")
]]
for _, mask in ipairs { "l", "c", "r" } do print(mask, load(template)(twice, mask)) end

-- Only a count hook can end this loop.
local Signal = { stop = false }
local function spin()
  local turns = 0
  while not Signal.stop do
    turns = turns + 1
    if turns == 3000 then debug.sethook(function() Signal.stop = true end, "", 100) end
  end
  debug.sethook()
  return turns >= 3000
end
print(spin())

-- Only a finaliser can end these: by a field, by a variable, and by a method.
local function when_collected(action) setmetatable({}, { __gc = action }) end
local State, done, Class, kept = { running = true }, false, {}, {}
Class.__index = Class
function Class:is_done() return false end
local object = setmetatable({}, Class)
local function churn(turn, action)
  kept[turn % 8 + 1] = { turn }
  if turn == 3000 then when_collected(action) end
  return turn + 1
end
local function stop_field() State.running = false end
local function stop_variable() done = true end
local function stop_method() function Class:is_done() return true end end
local a, b, c = 0, 0, 0
while State.running do a = churn(a, stop_field) end
while not done do b = churn(b, stop_variable) end
while not object:is_done() do c = churn(c, stop_method) end
print(a > 3000, b > 3000, c > 3000)
