local support = require "support"
local try, new, show = support.try, support.new, support.show

io.write "written, "
new "fputs 1 put,"(io.stdout)
print " printed"

-- C code uses a file that the library has opened.
local file = io.tmpfile()
file:write "one "
try("isclosed 1; fputs 1 two", file)
file:write " three"
show(file:seek "set", file:read(2))
try("fgetc 1; fgetc 1", file)
show(file:read "a", file:close())
try("isclosed 1", file)

local pipe = io.popen("cat >/dev/null", "w")
try("fputs 1 text", pipe)
show(pipe:close())

-- C code closes it.
file = io.tmpfile()
try("fclose 1", file)
show(io.type(file), pcall(file.read, file))
for _, other in ipairs { io.tmpfile(), (io.popen "exit 3"), io.stdout } do
  try("closef", other)
  show(io.type(other))
end

-- The library uses a file that C code has opened.
file = new "newstream"()
show(io.type(file), file:write("12 first\nsecond\n", ("long"):rep(1000)) == file, file:flush(), file:seek "set")
show(file:read "n", file:read(0))
try("fgetc 1", file)
show(file:read "l", file:seek(), file:read "L", file:read "a", file:read(0), file:seek("set", 3))
for line in file:lines() do show(line) end
io.output(file)
show(io.output() == file, io.write "more" == file, file:setvbuf "no")
io.output(io.stdout)
show(io.close(file))
show(io.type(file), tostring(file), pcall(file.read, file))
do
  local _ <close> = new "newstream"()
end
new "newstream; settop 0"()
collectgarbage()
show(io.type(new "newuserdata 100 0"()))
