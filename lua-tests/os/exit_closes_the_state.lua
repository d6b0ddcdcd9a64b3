-- `os.exit(true, true)` closes pending variables, then runs finalisers, and loses no output.
kept = setmetatable({}, { __gc = function() print("finalised") end })
local pending <close> = setmetatable({}, { __close = function() print("closed") end })
io.write("no newline yet; ")
pcall(os.exit, true, true)
print("not reached")
