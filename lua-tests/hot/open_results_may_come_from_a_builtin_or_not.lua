-- In `id(f(x))`, `f` is by turns a Lua function that is inlined and a builtin with a shortcut.
local LOOP = [[
  local native, argument = ...
  local function id(x) return x end
  local callees, expected, wrong = { function() return 42 end, native }, { 42, native(argument) }, 0
  for i = 1, 10000 do
    local k = i % 2 + 1
    if id(callees[k](argument)) ~= expected[k] then wrong = wrong + 1 end
  end
  return wrong]]
for _, case in ipairs { { rawlen, "a" }, { math.sin, 1 }, { math.tointeger, 1 }, { tostring, 1 } } do
  print(load(LOOP)(table.unpack(case)))
end
