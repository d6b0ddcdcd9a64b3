-- Compiles the C files of a folder in parallel, skipping those that have not changed, and links them.
-- Usage: ciranda build.lua SOURCES OUTPUT    (The compiler is $CC, or cc.)

local fs, process, task = require "ciranda.fs", require "ciranda.process", require "ciranda.task"

local JOBS = 4
local sources, output = ...
assert(output, "usage: build.lua SOURCES OUTPUT")
local compiler = os.getenv "CC" or "cc"
local running = task.channel(JOBS)

--- Runs the compiler. The target appears only once it is whole.
local function make(target, ...)
  running:send(true)
  local draft = target .. ".part"
  local options = { stdin = "null", stderr = "stdout", group = true }
  local child <close> = assert(process.spawn({ compiler, "-o", draft, ... }, options))
  local messages = child.stdout:read "a"
  if not child:wait() then error(messages, 0) end
  assert(fs.rename(draft, target))
  print(messages .. "made " .. target:match "[^/]*$")
  running:recv()
end

local function is_stale(target, inputs)
  local made = fs.stat(target)
  for _, input in ipairs(inputs) do
    if not made or assert(fs.stat(input)).mtime > made.mtime then return true end
  end
  return false
end

assert(fs.mkdir(output .. "/objects"))
local objects, steps = {}, {}
for _, name in ipairs(assert(fs.list(sources))) do
  if name:find "%.c$" then
    local source, object = sources .. "/" .. name, output .. "/objects/" .. name:gsub("c$", "o")
    objects[#objects + 1] = object
    steps[#steps + 1] = function()
      if is_stale(object, { source }) then make(object, "-c", source) end
    end
  end
end
task.all(steps)
local program = output .. "/program"
if is_stale(program, objects) then make(program, table.unpack(objects)) end
