-- The line of an error is that of the operation that failed.
for _, source in ipairs {
  "local a = 1\n+\n{}", "local a = {}\nlocal b = a\n.x\n.y", "local f\nf\n(\n1\n)", "local s = 'a'\n..\n{}\n..\n'b'",
  "for i = 1,\n{}\ndo\nend", "for k in\n5\ndo\nend", "local t = {\n1,\nnil + 1,\n}", "local a =\n-\n{}",
  "if 1\n<\n{} then end", "function missing\n.f()\nend", "local s = [[\n\n]] --[[\n]] error('x')", "local o = {}\no\n:m\n()",
  ("\n"):rep(300) .. "error('far')", ("\n"):rep(70000) .. "error('farther')", "local a\nwhile true do\na = a.b\nend",
} do
  print(select(2, pcall(assert(load(source, "=s")))))
end
