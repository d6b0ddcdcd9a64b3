-- `load` from strings and readers, with modes and environments.
local function reader(...)
  local pieces, at = { ... }, 0
  return function() at = at + 1 return pieces[at] end
end
print(load(reader("ret", "urn 1", "2 + ", 3))(), load(reader("return 1", "", "ignored"))(), load(reader())())
print(pcall(load, reader({})))
print(pcall(load, function() error("reader failed", 0) end))
print(load("return 1", "=s", "b"))
print(load(string.dump(load("return 1")), "=s", "t"))
print(load("return x", "=s", "t", { x = "own" })(), pcall(load("return x", "=s", "t", nil)))
print(load("return _ENV", "=s", "bt", 5)())
print(pcall(load)) print(pcall(load, {}))
load("_ENV = nil")()
print("each chunk has its own _ENV")
