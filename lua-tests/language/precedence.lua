-- Precedence and associativity.
print(2 + 3 * 4, 2 ^ 3 ^ 2, -2 ^ 2, 2 ^ -1, 10 - 4 - 3, 100 // 7 // 2, 7 % 4 * 2, - - 3, ~ ~ 3)
print(1 .. 2 + 3, "a" .. "b" == "ab", 1 < 2 == true, not 1 == 2, not (1 == 2), #"abc" + 1, -#"ab" * 2)
print(1 | 2 ~ 3 & 4, 1 << 2 + 1, 1 << 2 << 3, 256 >> 2 - 1, 3 & 1 == 1, nil and 1 or 2, 1 or nil and nil)
