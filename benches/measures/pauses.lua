-- Keeps 5 million objects alive and makes garbage for three whole collections, reading the clock as it goes.
-- A pause is the CPU time of one batch of allocations, of which the batch's own work is a few microseconds.

local ROWS, COLUMNS = 5000, 1000
local CYCLES, BATCH = 3, 50

collectgarbage("incremental")
local live = {}
for row = 1, ROWS do
  local cells = {}
  for column = 1, COLUMNS do cells[column] = { column } end
  live[row] = cells
end
collectgarbage()

local cycles = 0
local function count_cycles()
  setmetatable({}, { __gc = function() cycles = cycles + 1; count_cycles() end })
end
count_cycles()

-- Batches are counted by their length in microseconds, so that recording them makes little garbage.
local counts, batches, clock = {}, 0, os.clock
while cycles < CYCLES do
  local cells = live[batches % ROWS + 1]
  local start = clock()
  for i = 1, BATCH do cells[i] = { i } end
  local micros = math.floor((clock() - start) * 1e6)
  counts[micros] = (counts[micros] or 0) + 1
  batches = batches + 1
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
