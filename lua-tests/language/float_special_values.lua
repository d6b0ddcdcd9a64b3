-- Infinities, NaN and negative zero.
local inf, zero = math.huge, 0.0
local nan = zero / zero
print(1 / zero, -1 / zero, 1 / -zero, -zero, zero * -1, -zero == zero)
print(nan == nan, nan ~= nan, nan < nan, nan <= nan, nan > 1, nan >= 1, 1 < nan, not (nan < 1), not (nan >= 1.5))
print(1 // zero, -1 // zero, 5 % inf, -5 % inf, 5 % -inf, -5 % -inf, 5.5 // inf, -5.5 // inf)
print(inf % 2 ~= inf % 2, 1 % zero ~= 1 % zero, inf - inf ~= inf - inf)
print(2 ^ -1074, 2 ^ 1023 * 2, 0 ^ 0, (-8) ^ 2, 4 ^ 0.5, (-inf) ^ 0.5, (-zero) ^ 0.5, 2 ^ 2)
print(6.0 % -2, -6.0 % 2, 1e15, 1e14 + 0.5, 1e100, 123456789012345678.0, 0.1 + 0.2, 1 / 3)
