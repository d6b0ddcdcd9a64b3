-- Integer arithmetic wraps round, also at the one quotient that does not fit.
local max, min = math.maxinteger, math.mininteger
print(max + 1 == min, min - 1 == max, max * 2, min * -1, -min)
print(min // -1, min % -1, max // -1, min // 1, min // max, min % max, max % min)
print(max + 0.0, max + 1.0, min - 1.0, max / 1, max ^ 1)
print(9223372036854775807, 9223372036854775808, -9223372036854775808, 0xffffffffffffffff, 0x1ffffffffffffffff)
print(math.abs(min), math.ult(max, min), min < 0)
