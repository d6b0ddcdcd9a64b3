-- Reading and writing TCP streams over loopback.

local net, task = require "ciranda.net", require "ciranda.task"

local listener <close> = assert(net.listen("127.0.0.1", 0))
local _, port = listener:address()
local function pair()
  local client = assert(net.connect("localhost", port))
  return client, assert(listener:accept())
end

do -- The formats agree with `file:read`, even when the bytes come one at a time.
  local text = "one\ntwo\n  12 0x1F -3.5e1 x\nabcdef\n\ntail"
  local formats = { "l", "*L", "n", "n", "n", "n", "l", 0, 4, "L", "l", 100, 0, "l", "a" }
  local file <close> = io.tmpfile()
  file:write(text):seek("set")
  local near <close>, far = pair()
  task.spawn(function()
    for byte in text:gmatch(".") do
      far:write(byte)
      task.yield()
    end
    far:close()
  end)
  for _, format in ipairs(formats) do
    local value = near:read(format)
    assert(value == file:read(format), format)
    io.write(string.format("%q ", value))
  end
  print()
end

do
  local near <close>, far = pair()
  assert(select(2, near:address()) == select(2, far:peer()))
  far:write("first\nsec")
  print("cancelled read", task.timeout(0.05, near.read, near, "l", "l"))
  far:write("ond\n", 1, " ", 2.5)
  far:shutdown()
  print("lost nothing", near:read("l", "l", "n", "n", "l", "l"))

  local reader = task.spawn(far.read, far)
  task.yield()
  far:close()
  print("closed under a reader", reader:await())
  print("write after close", far:write("x"))
  print(pcall(near.read, near, "x"))
  print(pcall(near.write, near, {}))
end

do
  local near <close>, far = pair()
  local longest = 1 << 20
  task.spawn(far.write, far, ("x"):rep(longest), "\n", ("y"):rep(longest + 1), "\n")
  print("longest line", #near:read())
  print("longer", near:read())
  print("still there", #near:read(longest + 2))
  far:close()
end

do -- A peer that does not read holds the writers back, and their writes do not interleave.
  local near <close>, far = pair()
  local size = 8 << 20
  local first, second = task.spawn(far.write, far, ("a"):rep(size)), task.spawn(far.write, far, ("b"):rep(size))
  task.sleep(0.05)
  print("held back", second:status())
  print("in order", near:read(size) == ("a"):rep(size), near:read(size) == ("b"):rep(size))
  assert(first:await() == far and second:await() == far)
  far:close()
end
