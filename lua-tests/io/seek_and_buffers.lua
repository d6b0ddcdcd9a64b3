-- Positions account for buffered reads and writes.
local file = io.tmpfile()
print(file:write("0123456789", 42, " ", 1.5, " ", 2 ^ 53) == file, file:seek(), file:seek("set", 2), file:read(2), file:seek("cur"), file:seek("cur", -1))
file:write("__")
print(file:seek("end", -3), file:read("a"), file:seek("set"), file:read("a"))
print(file:seek("set", -1)) print(pcall(file.seek, file, "middle")) print(pcall(file.write, file, {}))
file:seek("end")
file:write(("x"):rep(100000))
print(file:seek("set", 10), #file:read(70000), #file:read("l"), file:read(0), file:close())

local path = os.tmpname()
local writer, reader = io.open(path, "w"), io.open(path)
local function seen() reader:seek("set") return reader:read("a") end
print(writer:setvbuf("full"), writer:write("a") and seen(), writer:flush() and seen())
print(writer:setvbuf("no"), writer:write("b") and seen())
writer:close() reader:close() os.remove(path)
