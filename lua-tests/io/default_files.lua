-- `io.input` and `io.output` redirect the functions that take no file.
local path = os.tmpname()
print(io.input() == io.stdin, io.output() == io.stdout, io.read("a") == "", io.read())
local file = io.output(path)
print(io.write("first\n", 2, "\nthird\n") == file, io.close(), pcall(io.write, "x"))
io.output(io.stdout)
io.input(path)
print(io.read("l", "n"))
for line in io.lines() do io.write("[", line, "]") end
io.stdout:write("\n")
io.input():close()
print(pcall(io.read)) print(pcall(io.input, "no such file"))
os.remove(path)
