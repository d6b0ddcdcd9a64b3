-- A closed file refuses everything, and the standard files refuse to close.
local file = io.tmpfile()
print(io.type(file), io.type(1), tostring(file):match("^file %(0x%x+%)$") ~= nil, getmetatable(file).__name)
do local scoped <close> = file end
print(io.type(file), tostring(file))
for _, method in ipairs { "read", "write", "seek", "lines", "flush", "setvbuf", "close" } do print(pcall(file[method], file)) end
print(io.stdout:close()) print(io.type(io.stdout), pcall(io.type))

local path = os.tmpname()
;(function() io.open(path, "w"):write("flushed by the collector") end)()
collectgarbage()
for line in io.lines(path) do print(line) end
os.remove(path)
