-- Greedy and lazy items backtrack; captures nest, repeat and mark positions.
for _, case in ipairs {
  { "aaab", "a*" }, { "aaab", "a-" }, { "aaab", "a-b" }, { "aaab", "a+ab" }, { "b", "a+" }, { "ab", "a?a?b" }, { "<a><b>", "<(.*)>" },
  { "<a><b>", "<(.-)>" }, { "<a><b>", "<(.-)>$" }, { "  trim  ", "^%s*(.-)%s*$" }, { "k = v", "((%w+)%s*=%s*(%w+))" }, { "abc", "()b()" },
  { "say 'it' \"so\"", "(['\"])(.-)%1" }, { "abab", "^(a.)%1$" }, { "abac", "^(a.)%1$" }, { "f(a(b)c)d)", "%b()" }, { "((a)", "%b()" },
  { "|a|b|", "%b||" }, { "THE (quick) fox", "%f[%a]%l+%f[%A]" }, { "end", "%f[%z]()" }, { "x", "()%f[x]" }, { "a*b", "^*" }, { "*b", "*b" },
  { "2024-01-15", "(%d+)-(%d+)-(%d+)" }, { "ab", "(a*(.)%2?)" }, { "", "(.*)" },
} do
  print(case[2], case[1]:match(case[2]))
end
