-- Where the streams of a child can lead, and process groups.

local fs, process = require "ciranda.fs", require "ciranda.process"

local folder <close> = assert(fs.tempdir())
local BOTH = { "sh", "-c", "echo b; echo a >&2" }

local merged <close> = assert(process.spawn(BOTH, { stderr = "stdout" }))
local sorted <close> = assert(process.spawn({ "sort" }, { stdin = merged.stdout }))
assert(sorted.stdout:read "a" == "a\nb\n" and select(2, merged.stdout:read()) == "closed")

local path = folder.path .. "/log"
local log <close> = assert(fs.open(path, "w"))
assert(process.spawn(BOTH, { stdout = log, stderr = "stdout" }):wait() and log:write "c\n")
local input <close> = assert(fs.open(path))
local cat <close> = assert(process.spawn({ "cat" }, { stdin = input }))
assert(cat.stdout:read "a" == "b\na\nc\n")

local begun <close> = assert(fs.open(path))
begun:read(1)
assert(select(2, process.spawn({ "cat" }, { stdin = begun })):find "bytes in its buffer")
assert(not pcall(process.spawn, { "cat" }, { stdin = log }) and not pcall(process.spawn, { "cat" }, { stdout = "stdout" }))

-- The pipe ends only when the grandchild has.
for script, finish in pairs {
  ["sleep 1000 & echo; wait"] = function(child) child:kill "TERM" end,
  ["sleep 1000 & echo"] = function(child) child:wait() end,
  ["sleep 1001 & echo; wait"] = function(child) local _ <close> = child end,
} do
  local relay <close> = assert(process.spawn { "cat" })
  local child = assert(process.spawn({ "sh", "-c", script }, { group = true, stdout = relay.stdin }))
  assert(relay.stdout:read_some() == "\n")
  finish(child)
  assert(relay.stdout:read_some() == nil)
  child:wait()
end
print "ok"
