-- The iterator of lines keeps its file and its formats in upvalues.
local file = io.tmpfile()
file:write("12 abc\nrest"):seek("set")
local iterator = file:lines("n", 2)
print(select(2, debug.getupvalue(iterator, 1)) == file)
for n = 2, 6 do print(debug.getupvalue(iterator, n)) end
debug.setupvalue(iterator, 5, "l")
print(iterator())
