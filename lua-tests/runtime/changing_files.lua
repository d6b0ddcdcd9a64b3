-- Folders, links, copies, replacements and files as streams.

local fs, task = require "ciranda.fs", require "ciranda.task"

local home, removed = fs.cwd()
do
  local folder <close> = assert(fs.tempdir())
  removed = folder.path
  assert(fs.chdir(folder.path) and fs.cwd() ~= home)

  assert(fs.mkdir "a/b/c" and fs.mkdir "a/b" and not fs.mkdir "")
  assert(fs.write("a/b/one", "1") and not fs.mkdir "a/b/one")
  assert(fs.copy("a/b/one", "two") and fs.rename("two", "three") and not fs.stat "two")
  assert(fs.link("three", "hard") and fs.symlink("three", "soft"))
  assert(fs.readlink "soft" == "three" and fs.lstat("soft").kind == "link" and fs.stat("soft").kind == "file")
  for _, same in ipairs { "three", "hard", "soft" } do
    assert(select(2, fs.copy("three", same)) == "three: cannot copy a file onto itself")
  end
  assert(fs.read "three" == "1" and not fs.copy("a", "four"))

  assert(fs.replace("soft", "new") and fs.replace("fresh", 5) and not fs.replace("a", ""))
  assert(fs.read "three" == "new" and fs.read "hard" == "1" and fs.read "fresh" == "5")
  assert(table.concat(fs.list ".", " ") == "a fresh hard soft three")
  local stat = fs.stat "fresh"
  assert(math.type(stat.mtime) == "float" and math.floor(stat.mtime) == stat.modified)

  assert(fs.symlink("a", "shortcut") and fs.remove("shortcut/", "tree") and fs.stat "a/b/one")
  assert(not fs.remove "a" and not fs.remove("a/b/..", "tree") and not pcall(fs.remove, "a", true))
  assert(fs.remove "a/b/c" and fs.remove("a", "tree") and not fs.stat "a" and not fs.remove "a")

  local writer <close>, long = assert(fs.open("log", "w")), ("x"):rep(200000)
  local reader <close> = assert(fs.open "log")
  assert(reader:read_some() == nil)
  assert(writer:write("first\n", 42, " rest") and fs.stat("log").size == 13)
  assert(reader:read "l" == "first" and reader:read "n" == 42 and reader:read_some() == " rest")
  task.all { function() writer:write(long) end, function() writer:write "!" end }
  assert(fs.open("log", "a"):write("?"):close())
  assert(reader:read "a" == long .. "!?")
  assert(not reader:write "x" and not writer:read() and not fs.open "missing")
  local full <close> = fs.stat "/dev/full" and fs.open("/dev/full", "w")
  assert(not (full and full:write "x"))
  assert(fs.chdir(home))
end
assert(not fs.stat(removed))
print "ok"
