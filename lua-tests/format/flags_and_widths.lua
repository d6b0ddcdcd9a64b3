-- Every conversion with the flags that it accepts.
local function each(specifications, ...)
  for specification in specifications:gmatch("[^|]+") do
    local row = {}
    for i = 1, select("#", ...) do row[i] = "[" .. specification:format((select(i, ...))) .. "]" end
    print(specification, table.concat(row))
  end
end
each("%d|%5d|%-5d|%05d|%+d|% d|%.3d|%+08.3d|%.0d|%i", 0, 42, -42, 3.0, "7", math.mininteger)
each("%x|%X|%#x|%#08X|%o|%#o|%.4x", 0, 255, -1)
each("%f|%.0f|%#.0f|%10.2f|%-10.2f|%+010.1f|%e|%.0e|%E|%g|%.3g|%#g|%G|%.17g", 0, 0.5, 2.5, -1234.5678, 1e-5, 1e20, math.huge)
each("%a|%A|%.1a|%.0a", 0.0, 1, -0.1, 255.5)
each("%s|%6s|%-6s|%.2s|%6.2s|%.0s", "", "abc", 1.5, true, nil)
each("%c|%3c|%-3c", 65)
print(("100%% %s"):format("sure", "extra"), #("%.99f"):format(1e308), #("%99s"):format(("x"):rep(200)), ("%s\0%c"):format("a\0", 0):byte(1, -1))
