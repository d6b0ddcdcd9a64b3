-- A dumped function behaves as the original, with fresh upvalues.
local function sample(n, ...)
  local values = { 1, -1.5, math.mininteger, "a\0b", ("x"):rep(3), true, "a constant that is longer than any short string can be", ... }
  local function double(x) return x * 2 end
  for i = 1, n do values[1] = double(values[1]) + i end
  return #values, values[1], values[2], values[3], #values[4], values[7]
end
for _, strip in ipairs { false, true } do
  local chunk = string.dump(sample, strip)
  local copy = load(chunk, "ignored", "b")
  debug.setupvalue(copy, 1, _G)
  print(chunk:sub(1, 4) == "\27Lua", string.dump(copy, strip) == chunk, copy(3, "extra"))
end
local first, second = 1, 2
local copy = load(string.dump(function() return first, second end))
print(copy() == _G, (select(2, copy())))
print(load(string.dump(function() return first end), "=s", "b", "given")())
local chunk, at = string.dump(function() return "byte by byte" end), 0
print(load(function() at = at + 1 return chunk:sub(at, at) end)())
print(pcall(string.dump, print)) print(pcall(string.dump))
