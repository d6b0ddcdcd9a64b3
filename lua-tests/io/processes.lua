-- `popen` and `execute` run a POSIX shell and report how it ended.
local pipe = io.popen("echo one; echo two; exit 3")
print(pipe:read("l", "l", "l")) print(pipe:close())
local path = os.tmpname()
print(io.popen("cat > '" .. path .. "'", "w"):write("through a pipe"):close())
for line in io.lines(path) do print(line) end
os.remove(path)
print(pcall(io.popen, "true", "rw"))
print(os.execute()) print(os.execute("exit 0")) print(os.execute("exit 7"))
