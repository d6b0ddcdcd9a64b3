-- Fields that come and go: set to nil and back in many orders, with defaults behind them.

local defaults = { speed = 1, armour = 0 }
local Unit = { __index = defaults }
local EFFECTS = { "poisoned", "stunned", "burning", "hidden", "blessed", "slowed", "marked" }

local units = {}
for i = 1, 300 do units[i] = setmetatable({ id = i, health = 100 }, Unit) end

local seed, distance, deaths = 1, 0, 0
for tick = 1, 7000 do
  for i = 1, #units do
    local unit = units[i]
    seed = seed * 16807 % 2147483647
    local effect = EFFECTS[seed % #EFFECTS + 1]
    if unit[effect] then unit[effect] = nil else unit[effect] = tick end

    if unit.slowed then unit.speed = nil elseif unit.blessed then unit.speed = 3 end
    if unit.hidden then unit.armour = 2 else unit.armour = nil end
    if unit.target then
      unit.target.health = unit.target.health - 3 + unit.target.armour
      unit.target = nil
    elseif not unit.stunned then
      unit.target = units[seed % #units + 1]
    end
    if unit.poisoned or unit.burning then unit.health = unit.health - 1 end
    distance = distance + unit.speed
    if unit.health <= 0 then
      deaths = deaths + 1
      units[i] = setmetatable({ id = i, health = 100 }, Unit)
    end
  end
end
print(string.format("%d %d", distance, deaths))
