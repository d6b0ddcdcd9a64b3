-- Large constant constructors, which are packed, give the same tables as the same entries would one by one.
local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return ("%q"):format(a) == ("%q"):format(b) end
  for key, value in pairs(a) do if not same(value, b[key]) then return false end end
  for key in pairs(b) do if a[key] == nil then return false end end
  return true
end

-- Enough nodes before a constructor to have it packed.
local PADDING = "local _ = false and a" .. (".a"):rep(1100) .. " "

local ENTRIES = {
  "1", "-2", "- -3", "0x7fffffffffffffff", "-9223372036854775808", "2.5", "-0.0", "1e999", "true", "false", "'text'", "[[long\nstring]]",
  "'\\0\\65\\u{e9}'", "{}", "{ 1, nil, 3; }", "{ a = 1, a = nil, b = { c = {} } }", "{ [1] = 'key', 'item', [2.0] = 2, [true] = 1, [-1] = 0 }",
  "{ --[[comment]] x = -- comment\n 1 }", "{ " .. ("n"):rep(50) .. " = 1 }", "1 + 2", "'a' .. 'b'", "-2 ^ 2", "#{ 1 }", "math.pi", "{ 1, 2, #'abc' }",
  "{" .. ("7, "):rep(60) .. "[5] = 'late', [55] = 'early' }", ("{"):rep(40) .. ("}"):rep(40),
}

local function check(name, entries, is_keyed)
  local parts, expected = {}, {}
  for i, entry in ipairs(entries) do
    local key = is_keyed and i % 3 == 0 and "k" .. i
    parts[i] = (key and key .. " = " or "") .. entry
    expected[key or #expected + 1] = assert(load("return " .. entry))()
  end
  local chunk = assert(load(PADDING .. "return {" .. table.concat(parts, ",\n") .. "}"))
  local table = chunk()
  print(name, #table, same(table, expected), same(load(string.dump(chunk))(), expected), table ~= chunk())
end

local function repeated(count, entry)
  local entries = {}
  for i = 1, count do entries[i] = entry(i) end
  return entries
end

check("each kind among constants", repeated(40 * #ENTRIES, function(i) return i % 40 == 0 and ENTRIES[i // 40] or tostring(i) end))
check("keyed and listed", repeated(300, function(i) return ENTRIES[i % 19 + 1] end), true)
check("several runs", repeated(300, function(i) return ("{ id = %d, text = '%s' }"):format(i, ("x"):rep(150)) end))
check("an entry larger than a run", { "1", "{ '" .. ("x"):rep(40000) .. "', " .. ("{ 1, 2 }, "):rep(30) .. "}", "2" })

-- Items are stored fifty at a time, after the keyed entries among them, wherever the runs start and end.
local state, wrong = 1, 0
local function random(limit)
  state = (state * 1103515245 + 12345) % (1 << 31)
  return state // 65536 % limit + 1
end
for _ = 1, 12 do
  local parts, items = {}, 0
  for i = 1, 500 do
    local kind, index = random(60), items + random(80) - 60
    local keyed = { "[%d] = 'constant'", "[%d.0] = 'float'", "[%d] = id 'call'", "[id(%d)] = 'computed'" }
    if not keyed[kind] then items = items + 1 end
    parts[i] = (keyed[kind] or kind == 5 and "id(%d)" or kind == 6 and "nil" or "%d"):format(index)
  end
  local source = "local id = ... return {" .. table.concat(parts, ",") .. "}"
  local function id(value) return value end
  if not same(load(PADDING .. source)(id), load(source)(id)) then wrong = wrong + 1 end
end
assert(wrong == 0, wrong)

local numbers = ("1,\n"):rep(100)
print(#load(PADDING .. "return {" .. numbers .. "... }")(1, 2, 3))
print(load(PADDING .. "return {" .. numbers .. "1 2 }", "=data"))
print(load(PADDING .. "return {" .. numbers .. "'open }", "=data"))
print(load(PADDING .. "return {" .. numbers, "=data"))
print(pcall(load(PADDING .. "return {" .. numbers .. "[nil] = 1 }", "=data")))
print(pcall(load(PADDING .. "local t = {" .. numbers .. "}\nreturn t.x.y", "=data")))

-- A line hook that is set while the source is loaded sees every line.
local seen = {}
debug.sethook(function(_, line) if debug.getinfo(2, "S").source == "=hooked" then seen[line] = true end end, "l")
load(PADDING .. "return {" .. numbers .. "}", "=hooked")()
debug.sethook()
print(seen[1], seen[30], seen[70], seen[99])
