-- `gmatch` keeps its place between calls.
local function all(...)
  local found = {}
  for a, b in string.gmatch(...) do found[#found + 1] = a .. (b and "=" .. b or "") end
  print(#found, table.concat(found, "|"))
end
all("one two", "%a+") all("a=1, b=2", "(%w)=(%w)") all("a,,b", "[^,]*") all("abc", "()") all("", ".*") all("^a^a", "^a")
all("abcd", ".", 3) all("abcd", ".", -1) all("abcd", "()", 5) all("abcd", "()", 6)
local step = ("xy"):gmatch(".")
print(step(), coroutine.wrap(step)(), select("#", step()), select("#", step()))
