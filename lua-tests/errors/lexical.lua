-- What the lexer says.
for _, source in ipairs {
  "x = 'open", "x = 'open\n'", "x = [[open\n\n", "--[==[ open ]]", "x = [=x", "x = 'a\\q'", "x = '\\256'", "x = '\\xZ1'", "x = '\\x1'",
  "x = '\\u1'", "x = '\\u{}'", "x = '\\u{1'", "x = '\\u{80000000}'", "x = '\\", "x = 1x", "x = 1..2", "x = 0x", "x = 1e+", "x = 0x1p",
  "x = @", "x = \1", "x = \200", "x = $y",
} do
  print(select(2, load(source, "=s")))
end
