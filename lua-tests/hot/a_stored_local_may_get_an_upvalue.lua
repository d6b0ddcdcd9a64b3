-- A local that is only in memory is captured by a closure that assigns it.
local function cleared_if_even(a)
  local x = a + 1
  os.getenv("x")
  xpcall(function() if a % 2 == 0 then x = nil end end, print)
  return x and 1 or 0
end
local kept = 0
for i = 1, 10000 do kept = kept + cleared_if_even(i) end
print(kept)

local list, sink = { 10, 20, 30 }, { f = false }
local function third()
  local found
  for k, v in pairs(list) do
    if k == 3 then
      sink.f = function() v = v + 1 end
      found = v
      break
    end
  end
  return found
end
local wrong = 0
for i = 1, 10000 do
  list[3] = i
  if third() ~= i then wrong = wrong + 1 end
end
print(wrong)
