-- `os.time` normalises the table that it is given. The tests run with TZ=UTC.
print(os.time({ year = 1970, month = 1, day = 2 }), os.time({ year = 2000, month = 2, day = 29, hour = 0, min = 1, sec = "2" }))
local t = { year = 2023, month = 14, day = 0, hour = 25, min = -1, sec = 61 }
print(os.time(t), t.year, t.month, t.day, t.hour, t.min, t.sec, t.wday, t.yday, t.isdst)
print(os.time(os.date("*t", 1234567890)), math.type(os.time()), math.type(os.clock()), os.difftime(10, 4))
for _, bad in ipairs { { year = 2000, month = 1 }, { year = 2000, month = 1, day = 1.5 }, { year = 1 << 40, month = 1, day = 1 }, "now" } do
  print(pcall(os.time, bad))
end
