-- Runs the examples of saves, each in many processes.

local command, fs = require "command", require "ciranda.fs"
local process, task = require "ciranda.process", require "ciranda.task"

local EXAMPLES = (arg[0]:match "^(.*/)" or "") .. "../../crates/runtime/examples/"
local function start(example, ...)
  return assert(process.spawn { command.path, EXAMPLES .. example, ... })
end
local function output_of(...)
  local child <close> = start(...)
  local text = child.stdout:read "a"
  assert(child:wait())
  return text
end

local folder <close> = assert(fs.tempdir())
local save, pieces = folder.path .. "/game.save", {}
local whole = output_of("cutscene.lua", save)
repeat
  local text, saves = output_of("cutscene.lua", save, "2"):gsub("%(saved%)\n", "")
  pieces[#pieces + 1] = text
until saves == 0
assert(table.concat(pieces) == whole)
io.write(#pieces, " sittings\n", whole)

-- Each process is killed soon after it has first replaced the checkpoint.
local checkpoint, kills = folder.path .. "/checkpoint", 0
while true do
  local before = fs.read(checkpoint)
  local child <close> = start("workflow.lua", folder.path)
  local killer <close> = task.spawn(function()
    repeat task.sleep(0.002) until fs.read(checkpoint) ~= before
    task.sleep(math.random() * 0.03)
    child:kill "KILL"
  end)
  local text = child.stdout:read "a"
  local has_ended, how = child:wait()
  if has_ended then
    io.write(text)
    break
  end
  assert(how == "signal")
  kills = kills + 1
end
assert(kills > 0)
for order = 1, 12 do
  assert(fs.read(folder.path .. "/invoice-" .. order) == order * 10 .. "\n")
  assert(fs.read(folder.path .. "/receipt-" .. order) == "paid\n")
end
