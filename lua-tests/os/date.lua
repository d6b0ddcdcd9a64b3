-- Formatting times. The tests run with TZ=UTC.
local moment = 1709210096
for specifier in ("aAbBcCdDeFgGhHIjmMprRSTuUVwWxXyYz%"):gmatch(".") do print(specifier, os.date("!%" .. specifier, moment)) end
print(os.date("!%Ey %Od", moment), os.date("!", 0), os.date("!%F %T", -1), os.date(nil, 0), os.date("!a%tb\0c", 0):byte(1, -1))
local t = os.date("!*t", moment)
print(t.year, t.month, t.day, t.hour, t.min, t.sec, t.wday, t.yday, t.isdst)
for _, format in ipairs { "%", "%Q", "%Ea", "%-d" } do print(pcall(os.date, format, 0)) end
print(pcall(os.date, "%Y", 1.5)) print(pcall(os.date, "%Y", 1 << 60))
