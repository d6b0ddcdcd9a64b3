-- Lists adjust to their targets, and every expression is read before any target is written.
local a, b, c = 1
print(a, b, c)
a, b = 1, 2, print("extra values are evaluated")
a, b, c = b, a
print(a, b, c)
local t, i = { 10, 20 }, 1
i, t[i] = i + 1, "first"
t[i], i = "second", i + 1
print(i, t[1], t[2])
local old = t
t, t.field = {}, "old table"
t.x, t = "previous", {}
print(old.field, t.field, t.x)
local function through_upvalue() t.y, t = 1, old end
through_upvalue()
print(old.y)
a, b, c = (function() return 1, 2, 3 end)(), 4
print(a, b, c)
a = { a, b, key = a }
print(a[1], a[2], a.key)
