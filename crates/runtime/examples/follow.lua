-- Prints a log as it grows, until SIGTERM. It starts again when the log is replaced by a shorter one.
-- Usage: ciranda follow.lua FILE

local fs, process, task = require "ciranda.fs", require "ciranda.process", require "ciranda.task"

local PAUSE = 0.1
local path = assert(..., "usage: follow.lua FILE")
local stop <close> = assert(process.signal "TERM")

--- Returns true when the file has shrunk, and false at the signal.
local function follow()
  local log <close>, position = assert(fs.open(path)), 0
  while true do
    local text, problem = log:read_some()
    assert(not problem, problem)
    if text then
      position = position + #text
      io.write(text):flush()
    end
    if task.select { stop, timeout = text and 0 or PAUSE } then return false end
    local stat = not text and fs.stat(path)
    if stat and stat.size < position then return true end
  end
end

while follow() do end
