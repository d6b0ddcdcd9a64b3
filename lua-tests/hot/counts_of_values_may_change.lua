-- Arguments and results change in number, after a hot site has always had the same.
local LAST = 2000
local function describe(...)
  local values = table.pack(...)
  for index = 1, values.n do values[index] = tostring(values[index]) end
  return "(" .. table.concat(values, " ") .. ")"
end
local template = [[
local lists, describe = ...
local function pass(...) return ... end
local function fixed(a, b, c) return c, b, a end
local function mixed(a, b, ...) return select("#", ...), b, ... end
local function pick(n, ...) return (select(n, ...)) end
local function rest(...) return select(2, 0, ...) end
local function two(...) local a, b = ... return a, b end
local function listed(...) local t = { ... } return t[1], t[3], t[9] end
local function nothing() end
local callable = setmetatable({}, { __call = function(_, ...) return ... end })
local function case(...) return USE end
local shown = {}
for turn, list in ipairs(lists) do
  local count = select("#", case(table.unpack(list, 1, list.n)))
  local a, b, c = case(table.unpack(list, 1, list.n))
  if turn > #lists - 6 then shown[#shown + 1] = count .. describe(a, b, c) end
end
return table.concat(shown, " ")
]]
local lists, usual = {}, table.pack(1, 2)
for turn = 1, LAST do lists[turn] = usual end
table.move({ table.pack(), table.pack(nil), table.pack(1, nil, 3), table.pack(1, 2, 3, 4, 5, 6, 7, 8, 9), table.pack(false, "b"), usual }, 1, 6, LAST + 1, lists)
for _, use in ipairs {
  "pass(...)", "(pass(...))", "fixed(...)", "mixed(...)", "0, mixed(0, ...)", "pick(2, ...), pick(3, ...)", "pick(-1, 0, ...)", "rest(...)",
  "two(...)", "listed(...)", "nothing(...)", "callable(...)", "pcall(fixed, ...)", "pcall(pass, ...)", "assert(true, ...)",
} do
  print(use, load((template:gsub("USE", use)))(lists, describe))
end

local function nth(n, ...) local value = select(n, ...) return value end
for _, odd in ipairs { 0, -1, -3, -4, 4, 2.0, "2", "#", 1 << 32, math.mininteger } do
  local positions = { [true] = odd, [false] = 1 }
  print(odd, pcall(function()
    local last
    for turn = 1, 500 do last = nth(positions[turn == 500], "a", "b", "c") end
    return last
  end))
end
