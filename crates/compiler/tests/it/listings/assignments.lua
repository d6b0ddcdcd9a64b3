local a, b, t, i
a, b = b, a
a, b = a + 1, b + 1
a, b = b, a + b
t[a], t[b] = t[b], t[a]
t.x, t.y = a, 2
t[i], i = 1, i + 1
a, b = f()
a = 1, f()
local up
return function() up.x, up = 1, nil end
