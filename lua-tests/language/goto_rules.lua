-- Which jumps compile.
for _, source in ipairs {
  "goto a", "do ::a:: end goto a", "::a:: ::a::", "::a:: do ::a:: end", "do ::a:: end ::a::",
  "goto a local x ::a:: print(x)", "do goto a local x ::a:: end", "do goto a local x ::a:: ; ::b:: ; end",
  "repeat goto a local x ::a:: until x", "::a:: local function f() goto a end", "break",
  "while true do local function f() break end end", "for i = 1, 2 do\n\ngoto continue end",
} do
  print(source:gsub("\n", " "), select(2, load(source, "=s")) or "compiles")
end

local trail = {}
for i = 1, 3 do
  for j = 1, 3 do
    if j == 2 then goto continue end
    if i == 3 then goto done end
    trail[#trail + 1] = i .. j
    ::continue::
  end
end
::done::
print(table.concat(trail, " "))
