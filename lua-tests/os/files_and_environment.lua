-- Renaming and removing files, variables and the locale.
local old, new = os.tmpname(), os.tmpname()
io.open(old, "w"):write("moved"):close()
print(old ~= new, os.rename(old, new), (io.open(old)))
for line in io.lines(new) do print(line) end
print(os.remove(new), (os.remove(new)))
print(os.remove("no such file")) print(os.rename("no such file", "nor this"))
print(os.getenv("TZ"), os.getenv("NO_SUCH_VARIABLE"))
print(os.setlocale(), os.setlocale("C", "numeric"), os.setlocale("no such locale"), pcall(os.setlocale, "C", "colour"))
