-- Specifications and arguments that `format` refuses.
for _, case in ipairs {
  { "%" }, { "%d" }, { "%y", 1 }, { "%ld", 1 }, { "%100d", 1 }, { "%.100f", 1 }, { "%#d", 1 }, { "%+x", 1 }, { "%05s", "" }, { "%.2c", 65 }, { "%5q", "" },
  { "%F", 1 }, { "%*d", 1 }, { "%" .. ("0"):rep(30) .. "d", 1 }, { "%d", 1.5 }, { "%d", "x" }, { "%f", {} }, { "%q", {} }, { "%5s", "a\0b" }, { "%s %s", 1 },
} do
  print(pcall(string.format, table.unpack(case)))
end
