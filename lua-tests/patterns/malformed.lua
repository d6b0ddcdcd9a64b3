-- A fault in a pattern is reported when the matcher reaches it.
for _, pattern in ipairs { "%", "[a", "[", "[^", "[]", "[a%", "(a", "a)", "(a))", "%1", "(a%1)", "%0", "%b", "%bx", "%f", "%fa", "%f[a", ("(a?)"):rep(33) } do
  print(pcall(string.match, "a", pattern))
end
print(pcall(string.match, "a", "b[")) print(select("#", ("a"):match(("(a?)"):rep(32))))
print(pcall(string.match, ("a"):rep(2001), ("a?"):rep(2000) .. "a"))
print(#("a"):rep(20000):match(".-$"), #("a"):rep(20000):match("a*a"))
