-- `lines` with formats, and which form closes its file.
local path = os.tmpname()
io.open(path, "wb"):write("1 one\n2 two\r\n\n3 last"):close()
for line in io.lines(path) do print(("%q"):format(line)) end
for number, rest in io.lines(path, "n", "L") do print(number, #rest) end
for pair in io.lines(path, 8) do io.write(#pair, " ") end
local step, _, _, file = io.lines(path)
while step() do end
print(io.type(file), pcall(step))
step, _, _, file = io.lines(path)
for _ in step, nil, nil, file do break end
print(io.type(file))
file = io.open(path)
for _ in file:lines() do end
print(io.type(file), pcall(file:lines("x")))
file:close()
os.remove(path)
print(pcall(io.lines, "no such file"))
