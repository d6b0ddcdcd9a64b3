-- module: starts the command that runs this test once more.

local process, task = require "ciranda.process", require "ciranda.task"

local first = 0
while arg[first - 1] do first = first - 1 end

local command = { path = arg[first] }

--- Prints what the program `arguments[1]` writes, and how it ends.
function command.show_program(arguments, input)
  local child <close> = assert(process.spawn(arguments, { stderr = "pipe" }))
  child.stdin:write(input or ""):close()
  local output = task.all {
    function() return child.stdout:read("a") end,
    function() return child.stderr:read("a") end,
  }
  local errors = output[2]:gsub(command.path:gsub("%p", "%%%0"), "ciranda")
  io.write(output[1], errors ~= "" and "-- standard error\n" or "", errors)
  print("-- " .. table.concat({ select(2, child:wait()) }, " ") .. "\n")
end

--- The same for the command, with these arguments.
function command.show(arguments, input)
  command.show_program({ command.path, table.unpack(arguments) }, input)
end

return command
