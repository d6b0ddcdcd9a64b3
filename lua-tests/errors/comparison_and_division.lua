-- Errors that name types rather than variables.
for _, source in ipairs {
  "return 1 < '2'", "return '1' >= 2", "return {} < {}", "return nil > 1", "return print <= print", "return true < false",
  "local a return a < 1", "local a return 1.5 <= a", "local a return a >= 300", "return io.stdout < 1",
  "return 1 // 0", "return 1 % 0", "local z = 0 return 1 // z", "local z = 0 return z % z", "return 2 ^ 64 | 0",
} do
  print(select(2, pcall(assert(load(source, "=s")))))
end
