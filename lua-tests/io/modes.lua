-- What each mode of `open` allows, and where it starts.
local path = os.tmpname()
local function contents() local file <close> = assert(io.open(path, "rb")) return file:read("a") end
for _, mode in ipairs { "r", "w", "a", "r+", "w+", "a+", "r+b" } do
  assert(io.open(path, "w")):write("hello"):close()
  local file = assert(io.open(path, mode))
  local wrote = file:write("XY") == file
  file:seek("set")
  local read = file:read("a")
  file:close()
  print(mode, wrote, read, contents())
end
for _, mode in ipairs { "", "x", "rw", "rb+", "+" } do print(pcall(io.open, path, mode)) end
os.remove(path)
print(io.open("no such folder/file"))
