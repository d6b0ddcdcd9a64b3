-- What the command says and returns when tasks outlive the main chunk, fail unseen, or deadlock.

local command = require "command"
local TASK = 'task = require "ciranda.task" '

command.show { "-e", TASK .. 'task.spawn(function() task.sleep(0.01) print("last") end) print("first")' }
command.show { "programs/lost_error.lua" }
command.show { "programs/deadlock.lua" }
command.show { "programs/deadlock_with_worker.lua" }
command.show { "-e", TASK .. 'task.spawn(task.channel().recv, task.channel()) print("the main chunk ends")' }
command.show { "-e", TASK .. 'task.spawn(task.sleep, 1000) error("the main chunk fails")' }
command.show { "--timeout", "1", "-e", TASK .. "task.spawn(task.sleep, 1000)" }
command.show {
  "--sandbox",
  "-e",
  'for name in ("coro task net fs process worker"):gmatch("%a+") do print(name, (pcall(require, "ciranda." .. name))) end',
}
