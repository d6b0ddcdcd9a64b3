-- A line event comes with each new line and each jump backwards.
for _, source in ipairs {
  "local a = 1\nlocal b = 2\n\nreturn a + b", "for i = 1, 2 do\nlocal x = i\nend", "for i = 1, 3 do local x = i end",
  "local n = 0\nwhile n < 2 do\nn = n + 1\nend", "local n = 0\nrepeat\nn = n + 1\nuntil n == 2", "for _ in pairs({ 1, 2 }) do\nlocal x\nend",
  "local a\nif a then\na = 1\nelse\na = 2\nend", "local function f()\nreturn 1\nend\nf()\nf()", "local t = {\n1,\nmath.pi,\n}",
  "local n = 0\n::top::\nn = n + 1\nif n < 2 then goto top end",
} do
  local lines, chunk = {}, load(source, "=traced")
  debug.sethook(function(_, line) if debug.getinfo(2, "S").source == "=traced" then lines[#lines + 1] = line end end, "l")
  chunk()
  debug.sethook()
  print(table.concat(lines, " "))
end
