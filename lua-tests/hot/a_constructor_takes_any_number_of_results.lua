-- The results of a call end a constructor, and their number differs from one turn to the next.

local letters = { ("abcdefghijkl"):byte(1, -1) }

local function some(count) return table.unpack(letters, 1, count) end

local function total(list)
  local sum = 0
  for _, item in ipairs(list) do sum = sum + item end
  return sum
end

for _, most in ipairs { 5, 12 } do
  local bare, prefixed, lengths = 0, 0, 0
  for turn = 1, 20000 do
    local count = turn % (most + 1)
    local first, second = { some(count) }, { turn, -turn, name = {}, table.unpack(letters, 1, count) }
    bare, prefixed, lengths = bare + total(first), prefixed + total(second), lengths + #first + #second
  end
  print(most, bare, prefixed, lengths)
end
