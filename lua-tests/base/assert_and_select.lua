-- `assert` passes everything through; `select` counts from either end.
print(assert(1, nil, 3))
print(pcall(assert)) print(pcall(assert, false)) print(pcall(assert, nil, "message")) print(pcall(assert, false, nil)) print(pcall(assert, false, 42))
print(select("#"), select("#", nil, nil))
for _, n in ipairs { 1, 3, 4, 100, -1, -3, -4, 0, 2.0, 1.5, "2", "x", math.maxinteger, math.mininteger } do
  print(n, pcall(select, n, "a", "b", "c"))
end
