-- ciranda.fs and ciranda.process.

local fs, process, task = require "ciranda.fs", require "ciranda.process", require "ciranda.task"

local function output(arguments, options)
  local child <close> = assert(process.spawn(arguments, options))
  child.stdin:close()
  local text = child.stdout:read("a")
  assert(child:wait())
  return text
end

local directory = output({ "mktemp", "-d" }):sub(1, -2)
local path = directory .. "/b"
assert(fs.write(path, "old"))
assert(fs.write(path, "bytes \0\255"))
assert(fs.write(path, " and more", "a"))
assert(fs.write(directory .. "/a", ""))
assert(fs.read(path) == "bytes \0\255 and more")
print("list", table.unpack(fs.list(directory)))
local stat = fs.stat(path)
print("stat", stat.kind, stat.size, stat.readonly, math.abs(os.difftime(stat.modified, os.time())) < 600, fs.stat(directory).kind)
print("missing", fs.read("no/such/file"))
print("missing", fs.list("no/such/directory"))
print("missing", fs.stat("no/such/file"))
print("missing", fs.write("no/such/file", ""))
print(pcall(fs.write, path, "", "r"))

print("cwd", (output({ "ls" }, { cwd = directory }):gsub("\n", " ")))
output { "rm", "-r", directory }
print("no shell", output { "printf", "%s|", "$HOME; *", "two words", 3 })
print("env", output({ "sh", "-c", 'printf "%s %s" "$GREETING" "${HOME-unset}"' }, { env = { GREETING = "hi", HOME = false } }))
print("not found", process.spawn { "no-such-program" })
print("no folder", process.spawn({ "ls" }, { cwd = "no-such-folder" }))

local child = assert(process.spawn({ "sh", "-c", "echo complaint >&2; exit 3" }, { stdout = "null", stderr = "pipe" }))
print("stderr", child.stdout, child.stderr:read(), math.type(child.pid))
print("status", child:wait())
print("again", child:wait())
print("wrong direction", child.stdin:read())

child = assert(process.spawn { "cat" })
print("still running", task.timeout(0.01, child.wait, child))
assert(child:kill())
print("killed", child:wait())

child = assert(process.spawn { require("command").path, "-e", 'print(require("ciranda.process").stdin:read("n", "l", "a"))' })
child.stdin:write("12 rest\nall"):shutdown()
print("stdin", child.stdout:read())

print(pcall(process.spawn, "ls -l"))
print(pcall(process.spawn, {}))
print(pcall(process.spawn, { "true", {} }))
print(pcall(process.spawn, { "true" }, { stdout = "file" }))
print(pcall(process.spawn, { "true" }, { shell = true }))
