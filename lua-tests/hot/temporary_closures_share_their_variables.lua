-- Closures that are made and dropped in each turn escape at last, and must still share their variables.
local LAST = 3000
local kept

local function counter(start)
  local count = start
  return function() count = count + 1 return count end, function() return count end
end
local sum = 0
for turn = 1, LAST do
  local bump, peek = counter(turn)
  bump()
  if turn == LAST - 1 then kept = { bump, peek } end
  sum = sum + bump() + peek()
end
print(sum, kept[1](), kept[2](), debug.upvalueid(kept[1], 1) == debug.upvalueid(kept[2], 1))

-- The variable is still open when one of its closures escapes.
sum, kept = 0, {}
for turn = 1, LAST do
  local value = turn
  local function set(new) value = new end
  local function get() return value end
  set(value + 1)
  if turn % 700 == 0 then kept[#kept + 1] = get end
  value = value * 2
  set(get() + 0.5)
  sum = sum + value
end
print(sum, kept[1](), kept[4]())

-- The variable outlives the turns, and a closure from an early turn writes to it.
local function outer_variable()
  local total, early = 0, nil
  for turn = 1, LAST do
    local function add(n) total = total + n end
    add(1)
    if turn == 2000 then early = add end
    if early then early(1000) end
    add(total % 3)
  end
  return total
end
print(outer_variable())

-- A closure that is its own upvalue, and a table that holds the closure that holds it.
for turn = 1, LAST do
  local box = { turn }
  local function again(n) return n == 0 and box or again(n - 1) end
  box.again = again
  sum = sum + again(1)[1]
  if turn == LAST then kept = box end
end
print(sum, kept.again(3) == kept, select(2, debug.getupvalue(kept.again, 2)) == kept.again or select(2, debug.getupvalue(kept.again, 1)) == kept.again)

-- An error closes the variable of an inlined frame.
local function risky(turn, divisor)
  local state = { turn }
  local function read() return state[1] end
  if turn % 1000 == 0 then kept = read end
  state = { -turn }
  return read() // divisor
end
for turn = 1, LAST do
  local ok, result = pcall(risky, turn, LAST - turn)
  sum = sum + (ok and result or 0)
end
print(sum, kept())

-- Each turn's closure is used in the next.
local previous = function() return 0 end
for turn = 1, LAST do
  local own = previous() + 1
  previous = function() own = own + 1 return own end
  if turn % 2 == 0 then goto continue end
  own = own + 10
  ::continue::
end
print(previous(), previous())
