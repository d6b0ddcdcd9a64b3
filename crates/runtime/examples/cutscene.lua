-- A game that can be saved in the middle of a cutscene.
--
--   ciranda cutscene.lua game.save 3    plays three frames, saves and quits
--   ciranda cutscene.lua game.save      goes on from there to the end

local fs, persist = require "ciranda.fs", require "ciranda.persist"
local path, frames = arg[1] or "game.save", tonumber(arg[2]) or math.huge

local function say(actor, line)
  print(actor.name .. ": " .. line)
  coroutine.yield()
end

local function walk(actor, goal)
  while actor.x < goal do
    actor.x = actor.x + 1
    print(actor.name .. " walks to " .. actor.x)
    coroutine.yield()
  end
end

local function new_game()
  local hero, guard = { name = "Iara", x = 0, coins = 5 }, { name = "Guard", x = 3, coins = 0 }
  local function at_the_gate()
    local _ <close> = setmetatable({}, { __close = function() print "(the player has control again)" end })
    say(guard, "Who goes there?")
    walk(hero, guard.x - 1)
    for line in ("A friend.|With a gift."):gmatch "[^|]+" do say(hero, line) end
    hero.coins, guard.coins = hero.coins - 2, guard.coins + 2
    say(guard, "Pass, friend.")
  end
  return { hero = hero, scene = coroutine.create(at_the_gate) }
end

local bytes = fs.read(path)
local game = bytes and persist.restore(bytes) or new_game()

while coroutine.status(game.scene) ~= "dead" do
  if frames == 0 then
    assert(fs.replace(path, persist.save(game)))
    return print "(saved)"
  end
  assert(coroutine.resume(game.scene))
  frames = frames - 1
end
print(game.hero.name .. " has " .. game.hero.coins .. " coins")
fs.remove(path)
