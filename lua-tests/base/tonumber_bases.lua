-- `tonumber` with a base.
for _, case in ipairs {
  { "101", 2 }, { "102", 2 }, { " -ff ", 16 }, { "+Zz", 36 }, { "0x10", 16 }, { "1.0", 10 }, { "", 10 }, { "-", 10 }, { "1 1", 10 },
  { "1\0", 10 }, { "ffffffffffffffff", 16 }, { "10000000000000001", 16 }, { "7", 1 }, { "7", 37 }, { 7, 10 },
} do
  print(pcall(tonumber, case[1], case[2]))
end
print(tonumber(nil), tonumber({}), tonumber(1.5), tonumber("10", nil), pcall(tonumber))
