-- Records built in every order of five fields, with one then removed, hold the right values.
local names, checked = { "a", "b", "c", "d", "e" }, 0
local function digits(t) return (t.a or 0) .. (t.b or 0) .. (t.c or 0) .. (t.d or 0) .. (t.e or 0) end
local function permute(n)
  if n == 1 then
    local t = {}
    for _, name in ipairs(names) do t[name] = name:byte() - 96 end
    assert(digits(t) == "12345")
    local removed = t[names[2]]
    t[names[2]] = nil
    assert(digits(t) == ("12345"):gsub(removed, "0"))
    local sum = 0
    for _, value in pairs(t) do sum = sum + value end
    assert(sum == 15 - removed)
    checked = checked + 1
  end
  for i = 1, n > 1 and n or 0 do
    names[i], names[n] = names[n], names[i]
    permute(n - 1)
    names[i], names[n] = names[n], names[i]
  end
end
permute(#names)
print(checked)
