-- Formats and values that packing refuses.
for _, case in ipairs {
  { "b", 128 }, { "B", -1 }, { "i3", 1 << 23 }, { "I2", 65536 }, { "i0", 1 }, { "i17", 1 }, { "y" }, { "c", "" }, { "c1", "ab" }, { "z", "a\0" },
  { "s1", ("x"):rep(256) }, { "!4i3", 1 }, { "X" }, { "Xz" }, { "i4" }, { "i4", 1.5 }, { "d", "x" },
} do
  print(pcall(string.pack, table.unpack(case)))
end
for _, case in ipairs { { "i4", "abc" }, { "z", "abc" }, { "s1", "\5ab" }, { "B", "a", 3 }, { "<i9", ("\1"):rep(9) }, { "<s8", ("\255"):rep(8) } } do
  print(pcall(string.unpack, table.unpack(case)))
end
print(pcall(string.packsize, "z")) print(pcall(string.packsize, "s"))
