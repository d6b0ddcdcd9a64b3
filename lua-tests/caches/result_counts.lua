-- A library function at a hot site gives as many results as the site asks for.
for _, call in ipairs {
  "type(1, 2)", "math.floor(1.5, 2)", "('abc'):byte(1, 2)", "('abc'):byte(9)", "select(2, 'a', 'b', 'c')", "select(3, 'a', 'b')", "next({})", "next({ 5 })",
  "table.insert({}, 1)", "assert(1, 2, 3, 4)", "pcall(os.setlocale)", "rawequal(1, 1, 1)", "math.max(table.unpack({ 1, 3, 2 }))",
} do
  local site = load(([[
    do local a, b, c, d = "stale", "stale", "stale", "stale" end
    local a, b, c = @
    do @ end
    return select("#", @), (@), a, b, c]]):gsub("@", call), "=s")
  for _ = 1, 60 do site() end
  print(call, site())
end
