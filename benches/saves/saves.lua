-- The size and the speed of saves. Each time is the least of five, in CPU seconds.
--
--   ciranda benches/saves/saves.lua    every row
--   lua5.4 benches/saves/saves.lua     the rows of plain data, with lua-cjson
--
-- An argument is the smaller count, in place of 100,000.

local has_persist, persist = pcall(require, "ciranda.persist")
if not has_persist then
  local cjson = require "cjson"
  persist = { save = cjson.encode, restore = cjson.decode }
end

local function timed(action, argument)
  local least, result = math.huge
  for _ = 1, 5 do
    result = nil
    collectgarbage()
    local start = os.clock()
    result = action(argument)
    least = math.min(least, os.clock() - start)
  end
  return least, result
end

local function row(name, count, make)
  local making, value = timed(make, count)
  local saving, bytes = timed(persist.save, value)
  value = nil
  local restoring = timed(persist.restore, bytes)
  print(("%-10s %9d %11.1f %9.1f %9.1f %11.1f"):format(name, count, #bytes / count, making * 1e3, saving * 1e3, restoring * 1e3))
end

local function entities(count)
  local function wait(frames)
    for _ = 1, frames do coroutine.yield() end
  end
  local all = {}
  for id = 1, count do
    local entity = { id = id, x = id % 1000 + 0.5, y = id / 7, health = 100 }
    all[id] = coroutine.create(function()
      while entity.health > 0 do
        entity.x = entity.x + 1
        wait(3)
      end
    end)
    coroutine.resume(all[id])
  end
  return all
end

local function records(count)
  local all = {}
  for id = 1, count do
    all[id] = { id = id, name = "user" .. id, score = id / 7, active = id % 2 == 0, tags = { "red", "tag" .. id % 100 } }
  end
  return all
end

local function numbers(count)
  local all = {}
  for i = 1, count do all[i] = i / 7 end
  return all
end

local function words(count)
  local all = {}
  for i = 1, count do all["key" .. i] = "value" .. i end
  return all
end

local function nested(depth)
  local list
  for i = 1, depth do list = { value = i, next = list } end
  return list
end

print(("%-10s %9s %11s %9s %9s %11s"):format("", "count", "bytes each", "make, ms", "save, ms", "restore, ms"))
local smaller = math.tointeger(arg[1] or 100000)
for _, count in ipairs { smaller, 10 * smaller } do
  for _, kind in ipairs { { "records", records }, { "numbers", numbers }, { "words", words } } do
    row(kind[1], count, kind[2])
  end
  if has_persist then
    row("entities", count, entities)
    row("nested", count, nested)
  end
end
