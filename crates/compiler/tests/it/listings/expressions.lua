local size <const> = 2 ^ 3 // 1
local x, t = size * -2, "a" .. "b" .. size
x = 1 - x * (x + 2)
x = t.a.b[x][1]
x = 1 // 0, 0 / 0, 1.5 | 1, -"1"
return function(key) return t.field, t[key], #t, size end
