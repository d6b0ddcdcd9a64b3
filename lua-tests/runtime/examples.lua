-- Runs the examples of the runtime.

local command, fs = require "command", require "ciranda.fs"
local net, process = require "ciranda.net", require "ciranda.process"

local EXAMPLES = (arg[0]:match "^(.*/)" or "") .. "../../crates/runtime/examples/"
local folder <close> = assert(fs.tempdir())
local function at(name) return folder.path .. "/" .. name end
local function start(example, ...)
  return assert(process.spawn { command.path, EXAMPLES .. example, ... })
end

assert(fs.write(at "main.c", "int answer(void); int main(void) { return answer(); }\n"))
assert(fs.write(at "answer.c", "int answer(void) { return 42; }\n"))
for _, expected in ipairs { 3, 0 } do
  local build <close> = start("build.lua", folder.path, at "out")
  assert(select(2, build.stdout:read("a"):gsub("made ", "")) == expected and build:wait())
end
assert(select(3, process.spawn({ at "out/program" }):wait()) == 42)

assert(fs.write(at "log", "first\n"))
local follower <close> = start("follow.lua", at "log")
assert(follower.stdout:read() == "first")
assert(fs.write(at "log", "second\n", "a") and follower.stdout:read() == "second")
assert(fs.replace(at "log", "new\n") and follower.stdout:read() == "new")
assert(follower:kill "TERM" and follower:wait())

local server <close> = start "chat.lua"
local port = tonumber(server.stdout:read():match "%d+")
local ana <close> = assert(net.connect("127.0.0.1", port))
local rui <close> = assert(net.connect("127.0.0.1", port))
assert(ana:read() == "welcome" and rui:read() == "welcome")
assert(ana:write "hello\n" and rui:read() == "hello")
assert(server:kill "TERM" and rui:read "a" == "goodbye\n" and ana:read "a" == "hello\ngoodbye\n")
assert(server:wait())
print "ok"
