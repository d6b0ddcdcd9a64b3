-- Whatever a killed task's `__close` handlers start, the command ends after one Ctrl-C.

local command, process, task = require "command", require "ciranda.process", require "ciranda.task"

local PRELUDE = [[
  persist, task = require "ciranda.persist", require "ciranda.task"
  function sleep_then(handler)
    local _ <close> = setmetatable({}, { __close = handler })
    task.sleep(60)
  end
  function live_on() task.spawn(task.sleep, 60) end
]]

local function ending(program)
  local child <close> = assert(process.spawn(
    { command.path, "--sandbox", "-e", PRELUDE .. program .. " task.yield() print()" },
    { stderr = "null" }
  ))
  assert(child.stdout:read())
  child:kill "INT"
  return task.timeout(30, child.stdout.read, child.stdout, "a") and "ended" or "lives on"
end

local programs = {
  { "restored", [[
    local sleeper = task.spawn(sleep_then, function() persist.restore(bytes) end)
    task.yield()
    bytes = persist.save(sleeper)]] },
  { "cancelled", [[task.spawn(sleep_then, function()
    local child = task.spawn(sleep_then, live_on)
    task.yield()
    child:cancel()
  end)]] },
  { "cut off", [[task.spawn(function()
    local _ <close> = setmetatable({}, { __close = live_on })
    sleep_then(function() task.sleep(60) end)
  end)]] },
  { "handed on", [[
    local function hand_on() task.sleep(0.3) task.spawn(hand_on) end
    task.spawn(sleep_then, hand_on)]] },
}
for _, case in ipairs(programs) do case.task = task.spawn(ending, case[2]) end
for _, case in ipairs(programs) do print(case[1], case.task:await()) end
