-- A runtime error names the variable that held the bad value.
for _, source in ipairs {
  "return missing.x", "missing.x = 1", "missing()", "local a return a.x", "local a a[1] = 1", "local a = 1 a()",
  "local t = {} return t.a.b", "local t = {} t.a.b = 1", "local t = {} t.f()", "local t = {} t:m()", "local t t:m()",
  "local t = {} return t[1].x", "local t, k = {}, 'key' return t[k].x", "local t = { a = {} } return t.a.b.c",
  "local u return (function() return u.x end)()", "local u return (function() u() end)()", "local u = {} return (function() return u.a.b end)()",
  "return ('text')()", "return ('text'):nothing()", "local a = {} return a + 1", "local a = {} return 1 + a", "return 1 - missing",
  "local a = true return -a", "local a return #a", "local a = {} return a .. 'x'", "local a return 'x' .. 1 .. a",
  "local a = 1.5 return a | 1", "local a = {} return ~a", "local a = 'x' return a & 1", "local t = { n = 0.5 } return 1 << t.n",
  "local a, b return (a or b).x", "return (function() end)().x", "local _ENV = {} return x.y", "local _ENV = nil return x",
  "local k <const> = 'name' local t = {} return t[k].x", "do local a = 1 end local b return b.x", "return math.pi.x.y",
  "return setmetatable({}, { __add = 1 }) + 1", "return #setmetatable({}, { __len = true })",
} do
  print(select(2, pcall(assert(load(source, "=s")))))
end
