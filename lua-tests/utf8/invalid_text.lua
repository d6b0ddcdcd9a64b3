-- Malformed, overlong and out-of-range sequences, strictly and laxly.
for _, s in ipairs { "a\x80", "a\xC3", "\xC3a", "\xC0\x80", "\xE0\x80\x80", "\u{D800}", "\u{110000}", "\u{7FFFFFFF}", "\xFE", "é\x80" } do
  local function walk(lax) return (pcall(function() for _ in utf8.codes(s, lax) do end end)) end
  print(select(2, utf8.len(s)), (utf8.len(s, 1, -1, true)), walk(false), walk(true), pcall(utf8.codepoint, s, 1, -1))
end
print(pcall(utf8.char, -1)) print(pcall(utf8.char, 0x80000000)) print(pcall(utf8.len, "abc", 5)) print(pcall(utf8.len, "abc", 1, 4))
print(pcall(utf8.codepoint, "abc", 0)) print(pcall(utf8.codepoint, "abc", 1, 4)) print(pcall(utf8.offset, "é", 1, 2)) print(pcall(utf8.offset, "a", 1, 3))
print(pcall(utf8.codes, "\x80"))
