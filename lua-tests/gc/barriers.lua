-- New objects stored into old ones between collector steps survive, wherever they are stored.
collectgarbage("incremental")
local ballast = {}
for i = 1, 300 do ballast[i] = { i } end
local array, record, map, owner, key = { false }, { field = false }, {}, {}, {}
local weak = setmetatable({}, { __mode = "k" })
local get, set = (function() local value return function() return value end, function(new) value = new end end)()
local set_open
local parked = coroutine.wrap(function()
  local open, passed
  set_open = function(new) open = new end
  while true do passed = { passed = coroutine.yield(open, passed and passed.passed) } end
end)
parked()
for round = 1, 300 do
  local function new() return { "round " .. round } end
  array[1], record.field, weak[key] = new(), new(), new()
  table.insert(array, new())
  map[new()] = true
  setmetatable(owner, new())
  set(new())
  parked(new())
  set_open(new())
  collectgarbage("step", round % 4)
  for _ = 1, 10 do local _ = { "litter" } end
  local open = parked()
  local expected, only_key = "round " .. round, next(map)
  for _, object in ipairs { array[1], array[#array], record.field, weak[key], only_key, getmetatable(owner), get(), open } do
    assert(object[1] == expected)
  end
  map[only_key] = nil
end
for round = 1, 300 do assert(array[round + 1][1] == "round " .. round) end
print(#array, #ballast)
