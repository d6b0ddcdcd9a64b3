-- Encoding, decoding and finding characters.
local s = "aé€😀"
print(utf8.char(97, 233, 0x20AC, 0x1F600) == s, utf8.char() == "", #utf8.char(0x7FFFFFFF), ("%q"):format(utf8.charpattern))
print(utf8.len(s), utf8.len(s, 2), utf8.len(s, -4), utf8.len(s, 1, 2), utf8.len(s, 11), utf8.len(""))
print(utf8.codepoint(s), utf8.codepoint(s, 4), utf8.codepoint(s, 1, -1))
for position, code in utf8.codes(s) do print(position, code) end
for n = -5, 6 do io.write(tostring(utf8.offset(s, n)), " ") end
print(utf8.offset(s, 0, 6), utf8.offset(s, 2, 4), utf8.offset(s, -1, 4))
