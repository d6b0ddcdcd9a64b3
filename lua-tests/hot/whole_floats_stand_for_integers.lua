-- A float with no fraction is the same key as its integer, and works in bitwise operators. Hot code
-- that has met only those then meets every other kind.
local ODD = { 2, 2.5, -0.0, 0 / 0, 1 / 0, 2 ^ 53, 2 ^ 53 + 2, 2 ^ 63, -2 ^ 63, -3.0, "2", false }

local function outcome(ok, value) return ok and tostring(value) or value:match "%d+: (.*)" end

local OPERATIONS = {
  "return t[x]",
  "t[x] = 7; return math.type(next(t, 8))",
  "return x & 6",
  "return 1 << x",
  "return x ~ x / 1",
  "return ('abcdefgh'):byte(x), ('abcdefgh'):sub(x, x), string.char(x)",
}
for _, body in ipairs(OPERATIONS) do
  local row = {}
  for _, odd in ipairs(ODD) do
    local operation = assert(load("local t, x = ... " .. body, "=operation"))
    local function run(t, keys)
      local last
      for i = 1, #keys do last = operation(t, keys[i]) end
      return last
    end
    local keys = {}
    for i = 1, 2500 do keys[i] = i % 8 + 1.0 end
    keys[#keys + 1] = odd
    local t = { 1, 2, 3, 4, 5, 6, 7, 8 }
    if body == "return t[x]" then t[0], t[math.maxinteger], t[math.mininteger] = "zero", "most", "least" end
    row[#row + 1] = outcome(pcall(run, t, keys))
  end
  print(table.concat(row, " | "))
end

-- A handler gets the key as it was.
local kinds = {}
local function note(_, key) kinds[#kinds + 1] = math.type(key) end
local list = { 1, 2, 3, 4 }
for i = 1, 5000 do
  if i == 4990 then setmetatable(list, { __index = note, __newindex = note }) end
  local key = i < 4999 and i % 4 + 1.0 or 9.0
  list[key] = list[key]
end
print(table.concat(kinds, " "))
