-- Keeps a large heap alive and replaces parts of it, reading the clock as it goes: `pauses.lua MODE HEAP`.
-- The heap is 5 million `tables`, or a million suspended `coroutines`. The run lasts until as much garbage has been made
-- as three major cycles take. A pause is the CPU time of one batch, of which its own work is a few microseconds.

local mode, kind = arg[1], arg[2]
local COLUMNS, BATCH, TURNOVERS = 1000, 50, 3

local function wait(value)
  while true do value = coroutine.yield(value) end
end

local heaps = {
  tables = { rows = 5000, make = function(i) return { i } end },
  coroutines = {
    rows = 1000,
    make = function(i)
      local co = coroutine.create(wait)
      coroutine.resume(co, i)
      return co
    end,
  },
}
local rows, make = heaps[kind].rows, heaps[kind].make

collectgarbage(mode)
local live = {}
for row = 1, rows do
  local cells = {}
  for column = 1, COLUMNS do cells[column] = make(column) end
  live[row] = cells
end
collectgarbage()

-- Batches are counted by their length in microseconds, so that recording them makes little garbage.
local counts, batches, clock = {}, TURNOVERS * rows * COLUMNS // BATCH * 5 // 4, os.clock
for batch = 1, batches do
  local cells, first = live[batch % rows + 1], batch // rows * BATCH % COLUMNS
  local start = clock()
  for i = first + 1, first + BATCH do cells[i] = make(i) end
  local micros = math.floor((clock() - start) * 1e6)
  counts[micros] = (counts[micros] or 0) + 1
end

local lengths = {}
for micros in pairs(counts) do lengths[#lengths + 1] = micros end
table.sort(lengths)

local function percentile(share)
  local seen = 0
  for _, micros in ipairs(lengths) do
    seen = seen + counts[micros]
    if seen >= share * batches then return micros / 1e3 end
  end
end

local function longer_than(limit)
  local total = 0
  for micros, count in pairs(counts) do
    if micros > limit then total = total + count end
  end
  return total
end

print("median, ms", percentile(0.5))
print("99th percentile, ms", percentile(0.99))
print("99.9th percentile, ms", percentile(0.999))
print("99.99th percentile, ms", percentile(0.9999))
print("longest, ms", percentile(1))
print("pauses over 1 ms", longer_than(1000))
print("pauses over 10 ms", longer_than(10000))
