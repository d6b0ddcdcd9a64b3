-- Escapes, long brackets, comments and numerals.
print(("%q"):format("\a\b\f\n\r\t\v\\\"\'\0\65\0659\x41\xfF"))
print("a\z
       b", "line\
break")
print(("\u{0}\u{7F}\u{80}\u{7FF}\u{800}\u{FFFF}\u{10FFFF}\u{7FFFFFFF}"):byte(1, -1))
print([[
first newline dropped]], [==[]] ]=] \n]==], #[[]]) --[==[ a ]] comment ]==] print("after")
--[ not a long comment
for _, newline in ipairs { "\n", "\r", "\r\n", "\n\r" } do
  print(load(("return [[@a@@b]], debug.getinfo(1, 'l').currentline"):gsub("@", newline), "=s")())
end
print(3, 3., .5, 3e2, 3E-2, 0xA, 0Xa.8, 0x.1p4, 0x1P-1, 007, 1e+1, 1e400)
