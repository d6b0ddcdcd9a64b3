-- A loop carries more integers and floats than a processor has registers, rotates them, and then changes one's type.
local function names(prefix, count, shift)
  local list = {}
  for index = 1, count do list[index] = prefix .. (index - 1 + shift) % count + 1 end
  return table.concat(list, ", ")
end
local template = [[
local amounts, map, pass = ...
local INTS = table.unpack(amounts, 1, COUNT)
local FLOATS = table.unpack(amounts, 1, COUNT)
for turn, amount in ipairs(amounts) do
  INTS = ROTATED_I
  FLOATS = ROTATED_F
  f1 = f2 / 3 + i1 % 7 + amount
  i1 = WORK
end
return INTS, FLOATS
]]
local amounts = {}
for turn = 1, 1500 do amounts[turn] = turn end
amounts[1490] = 0.5
local function pass(value) return value end
for _, count in ipairs { 3, 11, 20 } do
  for _, work in ipairs {
    "i2 * 3 + i3",
    "i2 // (i3 & 15 | 1) - i1 % 1000",
    "i2 << (i3 & 7) ~ i1 >> turn % 64",
    "(map[i2 % 4 * 1000] or i3) + math.floor(f2 % 7.5)",
    "f1 < f3 and i2 + 1 or math.max(i1, i3) - turn",
    "select(2, pcall(pass, i2)) + #tostring(i3)",
  } do
    local source = template:gsub("[%u_][%u_]+", {
      COUNT = count, WORK = work, INTS = names("i", count, 0), FLOATS = names("f", count, 0),
      ROTATED_I = names("i", count, 1), ROTATED_F = names("f", count, 2),
    })
    local hash = 0
    for _, value in ipairs { load(source)(amounts, { [1000] = 5, [3000] = -9 }, pass) } do
      hash = hash * 1000003 + (math.type(value) == "float" and string.unpack("i8", string.pack("d", value)) or value)
    end
    print(count, work, hash)
  end
end
