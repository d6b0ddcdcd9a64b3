-- Integer keys that do not simply count up from 1: a queue, a grid from 0, marks with gaps, a memo.

local function queue(turns)
  local items, head, tail, sum = {}, 1, 0, 0
  for i = 1, turns do
    tail = tail + 1
    items[tail] = i
    if i > 500 then
      sum = sum + items[head] % 7
      items[head] = nil
      head = head + 1
    end
  end
  return sum
end

local function paths(size)
  local grid = {}
  for y = 0, size do
    local row = {}
    for x = 0, size do
      row[x] = (x == 0 or y == 0) and 1 or (row[x - 1] + grid[y - 1][x]) % 1009
    end
    grid[y] = row
  end
  return grid[size][size]
end

local function primes(limit)
  local composite, count = {}, 0
  for n = 2, limit do
    if not composite[n] then
      count = count + 1
      for multiple = n * n, limit, n do composite[multiple] = true end
    end
  end
  return count
end

local function longest_hailstone(limit)
  local known, longest = { 1 }, 0
  local function length(n)
    if not known[n] then known[n] = 1 + length(n % 2 == 0 and math.floor(n / 2) or 3 * n + 1) end
    return known[n]
  end
  for n = 1, limit do longest = math.max(longest, length(n)) end
  return longest
end

local checksum = 0
for _ = 1, 40 do
  checksum = checksum + queue(100000) + paths(200) + primes(50000) + longest_hailstone(5000)
end
print(string.format("%d", checksum))
