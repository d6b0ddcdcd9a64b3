-- ciranda only: some of these keys collide in the reference
-- Keys that defeat common hash functions. If one family shared a bucket, it would take 10^10 comparisons.
local COUNT = 150000
local padding = ("x"):rep(100)
local families = {
  function(i) return i << 20 end,
  function(i) return i << 32 end,
  function(i) return i << 45 end,
  function(i) return i << 32 | i end,
  function(i) return -i * ((1 << 18) - 1) end,
  function(i) return 0.5 + i * 2 ^ -52 end,
  function(i) return i * 2 ^ 70 end,
  function(i) return i * 5e-324 end,
  function(i) return string.pack("<i8i8", i, i) end,
  function(i) return string.pack("<i8i8", 0, i) end,
  function(i) return padding .. string.pack("<i4", i) .. padding end,
  -- These two blocks are alike to any hash that multiplies by 33.
  function(i) return (("."):rep(18):gsub("().", function(bit) return i >> bit - 1 & 1 == 1 and "Ez" or "FY" end)) end,
}
for _, key_for in ipairs(families) do
  local set, count = {}, 0
  for i = 1, COUNT do set[key_for(i)] = i end
  for key, i in pairs(set) do
    assert(set[key] == i)
    count = count + 1
  end
  assert(count == COUNT)
end

-- The compiler's own tables of constants and names.
local pieces = {}
for i = 1, COUNT do pieces[i] = ("%d, n%08d"):format(i << 32, i) end
assert(load("return {" .. table.concat(pieces, ",") .. "}"))
print("ok")
