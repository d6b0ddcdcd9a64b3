-- However the command is told to end, `__close` handlers can wait, and those cut off are reported.

local command, process = require "command", require "ciranda.process"

local PRELUDE = [[
  fs, task = require "ciranda.fs", require "ciranda.task"
  function saves(name)
    return setmetatable({}, { __close = function(_, reason)
      local path = os.tmpname()
      assert(task.timeout(30, fs.write, path, name))
      print(fs.read(path), reason)
      os.remove(path)
    end })
  end
  function hangs() return setmetatable({}, { __close = function() task.sleep(60) end }) end
]]

local function ending(arguments, program, signal)
  local words = { command.path, "-e", PRELUDE, table.unpack(arguments) }
  table.move({ "-e", program }, 1, 2, #words + 1, words)
  local child <close> = assert(process.spawn(words, { stderr = "pipe" }))
  if signal then
    child.stdout:read()
    child:kill(signal)
  end
  io.write(child.stdout:read("a"))
  for line in child.stderr:lines() do
    local report = line:match "cleanup was cut off.*"
    if report then print(report) end
  end
  print("--", select(3, child:wait()))
end

ending({ "--timeout", "0.5" }, 'local _ <close> = saves "timeout" task.sleep(60)')
ending({}, 'local _ <close> = saves "Ctrl-C asleep" print() task.sleep(60)', "INT")
ending({}, 'local _ <close> = saves "Ctrl-C busy" print() while true do end', "INT")
ending({}, 'local _ <close> = saves "exit" os.exit(3, true)')
ending({}, 'task.spawn(function() local _ <close> = saves "another task" task.sleep(60) end) task.yield() os.exit(4, true)')
ending({}, 'task.spawn(function() local _ <close> = saves "an error" task.sleep(60) end) task.yield() error()')
ending({}, 'coroutine.wrap(function() local _ <close> = saves "never, as in Lua" os.exit(5, true) end)()')
ending({ "--timeout", "0.5" }, "local _ <close> = hangs() task.sleep(60)")
ending({}, "local _ <close> = hangs() os.exit(6, true)")
