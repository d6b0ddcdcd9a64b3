-- `find`: starting positions, plain searches, anchors and captures.
local s = "one.two.one"
for _, init in ipairs { 1, 2, -3, -100, 0, 11, 12, 13 } do print(init, s:find("one", init), s:find("", init), s:find("^o", init)) end
print(s:find(".", 1, true)) print(s:find(".")) print(s:find("e$")) print(s:find("(t)(w)()")) print(s:find("[", 1, true))
print(("a\0b"):find("\0")) print(("a\0b"):find("[\0]b")) print(("a^b$c"):find("a^b$c")) print((""):find("^$")) print(("aab"):find("ab", 1, true))
print(string.find(12345, 34))
