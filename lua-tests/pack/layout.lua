-- The bytes of each option, with byte order and alignment, and the values that come back.
local function show(format, ...)
  local packed = format:pack(...)
  print(format, packed:gsub(".", function(c) return ("%02x"):format(c:byte()) end), format:unpack(packed))
end
show("bB", -1, 255) show("<hH", -2, 0x1234) show(">hH", -2, 0x1234) show("<i3>I3", -2, 0x123456) show("<j", math.mininteger) show(">J", -1)
show("<i16", -2) show(">I9", -1) show("<f>d<n", 1.5, -0.1, math.huge) show("<f", 0.1) show("z z", "ab", "") show("s1 >s2", "ab", "c") show("c4c0", "ab", "")
show("bxb", 1, 2) show("<!4 b i4", 1, 2) show("<!2 b i8", 1, 2) show("<!8 b Xi8 b", 1, 2) show("<!4 b s4", 1, "x") show("<!4 b c3 h", 1, "abc", 2) show("<i2", "7")
print(string.packsize("bhi4jd"), string.packsize("!8bhi4bd"), string.packsize(""), string.packsize("c10x"))
print(string.unpack("B", "abc", 2)) print(string.unpack("B", "abc", -1)) print(string.unpack("", "abc", 4))
