-- What the parser says.
for _, source in ipairs {
  "x =", "x = = 1", "x y", "1", "f() = 1", "(a) = 1", "a.b:c = 1", "return return", "return 1 x = 2", "local 1", "local function end",
  "if x", "if x then", "if x then\n\nelse", "while x end", "for i do end", "for i = 1 do end", "for a, b = 1, 2 do end", "repeat\nx = 1",
  "function f(a,) end", "function f(..., a) end", "function a:b.c() end", "function f()\n", "x = (1", "x = (1\n\n", "x = {1 2}", "x = {[1] 2}",
  "x = a[1", "f(1,)", "x = a.end", "end", "x = 1 !=  2", "::a", "goto 1", "local x <const = 1", "x = function", "x = 'text' 'more'",
} do
  print(select(2, load(source, "=s")))
end
