-- Run this, reload the page, and run it again: the coroutine carries on in the middle of its loop.
-- Forget starts afresh. A save holds its code, so an edit to `journey` shows only after that.

local persist = require "ciranda.persist"
local storage = require "storage"

local function journey()
  local bag = {}
  for day, find in ipairs { "a map", "a lantern", "a key" } do
    bag[#bag + 1] = find
    coroutine.yield(("Day %d: you find %s."):format(day, find))
  end
  return "You come home with " .. table.concat(bag, ", ") .. "."
end

local saved = storage.get()
local traveller = saved and persist.restore(saved) or coroutine.create(journey)

local _, news = assert(coroutine.resume(traveller))
print(news)

if coroutine.status(traveller) == "dead" then
  storage.clear()
  print("The end. The next run sets out again.")
else
  storage.set(persist.save(traveller))
  print("Saved. Reload the page, and run again.")
end
