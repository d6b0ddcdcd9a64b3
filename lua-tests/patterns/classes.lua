-- Which bytes each class and set accepts.
local all = {}
for byte = 0, 255 do all[#all + 1] = string.char(byte) end
all = table.concat(all)
local function ranges(item)
  local found = {}
  for first, after in all:gmatch("()" .. item .. "+()") do found[#found + 1] = (first - 1) .. "-" .. (after - 2) end
  return table.concat(found, " ")
end
for letter in ("acdglpsuwx"):gmatch(".") do print(letter, ranges("%" .. letter), "/", ranges("%" .. letter:upper())) end
for _, item in ipairs { ".", "%.", "%%", "[a-f]", "[^a-f]", "[]]", "[^]]", "[a-]", "[-a]", "[%]%-]", "[%d_]", "[^%s%d]", "[z-a]", "[a^]", "[\200-\255]", "[%a-z]" } do
  print(("%q"):format(item), ranges(item))
end
