-- Big maps with string keys: an index of 100,000 words, looked up, joined, walked and thinned.

local WORDS = 100000
local SYLLABLES = { "ka", "lo", "mi", "ran", "da", "ci", "tu", "ve", "po", "sha", "ne", "bri" }

local function word(n)
  local text = ""
  repeat
    text = text .. SYLLABLES[n % #SYLLABLES + 1]
    n = math.floor(n / #SYLLABLES)
  until n == 0
  return text
end

local words = {}
for i = 1, WORDS do words[i] = word(i) end

local seed, checksum = 7, 0
for round = 1, 4 do
  local counts, long = {}, {}
  for _ = 1, 3 * WORDS do
    seed = seed * 16807 % 2147483647
    local key = words[seed % WORDS + 1]
    counts[key] = (counts[key] or 0) + 1
  end
  for key, count in pairs(counts) do
    if #key > 10 then long[key] = count end
    if count <= round then counts[key] = nil end
  end
  for i = 1, WORDS do
    local key = words[i]
    checksum = checksum + (counts[key] or 0) * (long[key] or 1)
  end
end
print(string.format("%d", checksum))
