-- Closing variables: in reverse order, on every way out of a scope.
local function guard(name)
  return setmetatable({}, { __close = function(_, problem) print("close", name, problem) end })
end
do
  local a <close> = guard("a")
  local ignored <close> = false
  local b <close> = guard("b")
end
for i = 1, 3 do
  local c <close> = guard("pass " .. i)
  if i == 1 then goto continue end
  if i == 2 then break end
  ::continue::
end
local function results(...)
  local d <close> = guard("after the results")
  return (function(...) print("not a tail call") return ... end)(...)
end
print(results(1, nil, 3))
local function keeps_value()
  local value = "before"
  local e <close> = setmetatable({}, { __close = function() value = "after" end })
  return value, "!"
end
print(keeps_value())
repeat local f <close> = guard("repeat") until print("condition first") or true
for _ in next, { 1 }, nil, guard("loop ended") do end
for _ in next, { 1 }, nil, guard("loop broken") do break end
print((function() for k in next, { 1 }, nil, guard("loop left") do return k end end)())
