-- A standard function that hot code does in line is replaced, or gets arguments that it has not had before.
local function replaced() return 1000 end
local function copy(t)
  local result = {}
  for key, value in pairs(t) do result[key] = value end
  return result
end
local template = [[
local replace, list, sum = ..., { 1, 2 }, 0
local function count(...) return select("#", ...) end
for turn = 1, 1510 do
  sum = sum + (USE)
  xpcall(replace, error, turn == 1500)
end
return sum
]]
for _, case in ipairs {
  { "type", "type(turn) == 'number' and 1 or 1000" },
  { "select", "count(1, 2)" },
  { "pcall", "pcall(count) == true and 1 or 1000" },
  { "assert", "assert(1)" },
  { "rawequal", "rawequal(list, list) == true and 1 or 1000" },
  { "setmetatable", "setmetatable({}, list) == 1000 and 1000 or 1" },
  { "floor", "math.floor(1.5)", "math" },
  { "max", "math.max(0, 1)", "math" },
  { "byte", "string.byte('a')", "string" },
} do
  local globals = copy(_G)
  globals.math, globals.string = copy(math), copy(string)
  local function replace(now) if now then (globals[case[3]] or globals)[case[1]] = replaced end end
  print(case[1], load((template:gsub("USE", case[2])), "=case", "t", globals)(replace))
end

local long = ("abcdefghij"):rep(20)
local function odd_arguments(expression, usual, ...)
  local shown = {}
  for index = 1, select("#", ...) do
    local f = load("local text, long = 'abc', ... return function(x) return (" .. expression .. ") end", "=case")(long)
    for _ = 1, 300 do f(usual) end
    local ok, result = pcall(f, (select(index, ...)))
    shown[index] = ok and (type(result) == "table" and "table" or ("%q"):format(result)) or result
  end
  print(expression, table.concat(shown, " | "))
end
odd_arguments("text:byte(x)", 2, 0, 3, 4, -1, -4, 2.0, 2.5, "2", nil, math.mininteger)
odd_arguments("text:sub(x, x)", 2, 0, 3, 4, -1, -4, math.maxinteger)
odd_arguments("string.byte(x, 1)", "abc", "", 12, long, long:sub(53), {})
odd_arguments("string.char(x)", 65, 0, 255 - 128, 256, -1, 66.0)
odd_arguments("#x", "abc", long, { 1 }, 5)
odd_arguments("x == long", "abc", ("abcdefghij"):rep(20), long .. "!", 1)
odd_arguments("x < 'b'", "a", "b", "", "a\0", long, 1)
odd_arguments("x .. 1", "a", 2, 2.5, long:sub(161), nil)
odd_arguments("type(x)", 1, 1.5, nil, false, long, print, replaced, coroutine.wrap(print), io.stdout, (coroutine.running()))
odd_arguments("getmetatable(x)", {}, "", 1, setmetatable({}, { __metatable = false }))
odd_arguments("setmetatable(x or {}, {})", false, setmetatable({}, { __metatable = 1 }), 1)
odd_arguments("assert(x, 'refused')", 1, false, nil, 0)
