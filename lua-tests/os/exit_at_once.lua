-- A plain `os.exit` runs nothing more, even from a coroutine, and loses no output.
kept = setmetatable({}, { __gc = function() print("not finalised") end })
local pending <close> = setmetatable({}, { __close = function() print("not closed") end })
io.write("written")
coroutine.wrap(os.exit)(0)
print("not reached")
