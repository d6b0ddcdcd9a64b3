-- Positions count from either end and are clamped.
local positions = { math.mininteger, -6, -5, -2, -1, 0, 1, 2, 5, 6, math.maxinteger }
for _, i in ipairs(positions) do
  local row = {}
  for _, j in ipairs(positions) do
    row[#row + 1] = ("hello"):sub(i, j)
    assert(string.char(("hello"):byte(i, j)) == row[#row])
  end
  print(i, ("hello"):sub(i), table.concat(row, "|"), ("hello"):byte(i))
end
print(string.sub(12345, 2.0, "3"), ("\0\255"):byte(1, 2))
print(select("#", (""):byte()), string.char() == "", pcall(string.sub, "x"))
print(pcall(string.sub, "x", 1.5)) print(pcall(string.char, 65, -1))
