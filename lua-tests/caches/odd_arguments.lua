-- A library function at a hot site still coerces, defaults and complains as it does anywhere.
local function show(ok, ...)
  local row = table.pack(...)
  for i = 1, row.n do row[i] = type(row[i]) == "table" and "table" or tostring(row[i]) end
  return (ok and "" or "! ") .. table.concat(row, ", ")
end
local odd = table.pack(nil, false, 0, -1, 2.0, 2.5, "2", "x", math.mininteger, math.huge, {})
for _, case in ipairs {
  { "math.floor(x)", 1.5 }, { "math.abs(x)", 1 }, { "math.sqrt(x) >= 1", 4 }, { "math.min(1, x)", 2 },
  { "math.fmod(5, x)", 2 }, { "('abc'):byte(x)", 1 }, { "('abc'):sub(x, 2)", 1 }, { "string.sub(x, 1, 1)", "a" }, { "string.char(x)", 65 },
  { "select(x, 'a', 'b')", 1 }, { "rawlen(x)", {} }, { "next(x)", {} }, { "setmetatable({}, x)", {} },
  { "table.insert(x, 1)", {} }, { "table.insert({ 1 }, x, 1)", 1 }, { "pcall(x)", math.random }, { "coroutine.resume(x)", coroutine.create(os.time) },
} do
  local site = load("local x = ... return table.pack(" .. case[1] .. ")", "=s")
  for _ = 1, 60 do site(case[2]) end
  print(case[1])
  for i = 1, odd.n do
    local ok, results = pcall(site, odd[i])
    print("", show(true, odd[i]), ok and show(ok, table.unpack(results, 1, results.n)) or show(ok, results))
  end
end
