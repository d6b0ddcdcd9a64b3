-- `next`, `pairs` and `ipairs` visit each key once, while fields are changed or cleared.
local function mixed()
  local t = { 1, 2, 3, [10] = 4, [-1] = 5, [0.5] = 6, [true] = 7 }
  for i = 8, 60 do t["key" .. i] = i end
  return t
end
local function total(t, visit)
  local count, sum = 0, 0
  for key, value in pairs(t) do
    count, sum = count + 1, sum + value
    if visit then visit(t, key) end
  end
  return count, sum
end
local t = mixed()
print(total(t, function(t, key) t[key] = t[key] * 2 end))
print(total(t, function(t, key) t[key] = nil collectgarbage() end))
print(next(t), next({}, nil), select("#", next({})), next({ "a" }))
print((total(mixed(), function(t) for key in pairs(t) do t[key] = nil end end)))
print(pcall(next, { 1 }, 2)) print(pcall(next)) print(pcall(pairs)) print(pcall(function() for _ in pairs(nil) do end end))
print(pairs({}) == next, ipairs({}) == ipairs({}), select(3, ipairs({})))
for index, value in ipairs(setmetatable({ "own" }, { __index = function(_, i) if i < 4 then return "made" end end })) do print(index, value) end
print(ipairs({})({ [math.mininteger] = "wrapped" }, math.maxinteger))
