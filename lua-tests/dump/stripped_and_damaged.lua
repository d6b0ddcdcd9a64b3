-- Stripping drops names and lines, and a damaged chunk is refused.
local original = load("local t\nreturn t.x", "=original")
print(pcall(load(string.dump(original))))
print(pcall(load(string.dump(original, true))))
local info = debug.getinfo(load(string.dump(original, true)))
print(info.source, info.short_src, info.what, #string.dump(original, true) < #string.dump(original))
local chunk = string.dump(original)
for length = 1, #chunk - 1 do assert(select(2, load(chunk:sub(1, length))):find("truncated")) end
for at = 2, 12 do
  print(at, load(chunk:sub(1, at - 1) .. string.char(chunk:byte(at) ~ 1) .. chunk:sub(at + 1), "=damaged"))
end
