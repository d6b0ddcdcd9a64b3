-- `min` and `max` return one of their arguments unchanged.
print(math.max(1), math.max(1, 2.5, 2), math.min(3, -1.0, -1), math.max(2, 2.0), math.max(2.0, 2), math.min(0.0, -0.0))
print(math.max(math.maxinteger, 2.0 ^ 63), math.min(math.maxinteger, 2.0 ^ 63), math.max(1, 0 / 0), math.min(1, 0 / 0))
print(pcall(math.max)) print(pcall(math.min, 1, {})) print(pcall(math.max, 1, nil))
print(math.ult(1, 2), math.ult(-1, 2), math.ult(2, -1), math.ult(2, 2), math.huge, math.pi, math.maxinteger, math.mininteger)
