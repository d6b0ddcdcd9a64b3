-- `rawset`, `rawget` and `next` run with no frame, beside loads that compiled code would like to keep.
local LONG = ("long key "):rep(8)
local Class = { size = 1 }
Class.__index = Class
local object, list, sum = setmetatable({}, Class), { 1, 2 }, 0
local record = { count = 0 }
for turn = 1, 6000 do
  local before = record.count
  rawset(record, turn < 5990 and "count" or LONG, turn)
  rawset(list, turn < 5000 and 2 or #list + 1, turn)
  rawset(turn == 5500 and Class or record, "size", 10)
  sum = sum + record.count - before + #list + list[2] + object.size
  sum = sum + (rawget(record, turn < 5995 and "count" or LONG) or 0) + (rawget(object, "size") or 0)
end
print(sum, pcall(rawset, record, nil, 1))

local TABLES = { {}, { 5 }, { name = 6 }, { nil, nil, 7 }, { [LONG] = 8 }, { [0.5] = 9 } }
for kinds = 1, #TABLES do
  local found = 0
  for turn = 1, 1200 do
    local t = TABLES[turn % kinds + 1]
    local key, value = next(t)
    found = found + (value or 0) + select("#", next(t, key))
  end
  print(found)
end
print(pcall(next, {}, "absent"))

-- These give and take a number of values that varies.
for longest = 0, 10, 2 do
  local total = 0
  for turn = 1, 1200 do
    local first = turn % 12
    local last = first + turn % (longest + 1) - 1
    local a, b, c = ("abcdefghijkl"):byte(first, last)
    local copy = string.char(("abcdefghijkl"):byte(first, last))
    total = total + (a or 1) + (b or 2) + (c or 3) + #copy + tonumber(longest < 8 and turn or tostring(turn))
  end
  print(total)
end
