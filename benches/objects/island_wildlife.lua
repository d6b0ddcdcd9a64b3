-- Rabbits, deer and foxes live on an island. Species are put together from mixins, and animals are state machines.

local function species(...)
  local members = {}
  for index = 1, select("#", ...) do
    for name, member in pairs((select(index, ...))) do members[name] = member end
  end
  members.__index = members
  return members
end

local seed = 1859
local function random(limit)
  seed = seed * 48271 % 2147483647
  return seed % limit + 1
end

local function sign(number) return number > 0 and 1 or number < 0 and -1 or 0 end

local function filter(list, keep)
  local kept = {}
  for _, item in ipairs(list) do
    if keep(item) then kept[#kept + 1] = item end
  end
  return kept
end

local Island = {}
Island.__index = Island

function Island.new(size)
  local self = setmetatable({ size = size, animals = {}, land = {}, grass = {}, occupant = {}, births = 0 }, Island)
  for place = 1, size * size do
    self.land[place], self.grass[place], self.occupant[place] = random(12) > 1, 1.0, false
  end
  return self
end

function Island:place(x, y) return y % self.size * self.size + x % self.size + 1 end
function Island:animal_at(x, y) return self.occupant[self:place(x, y)] end
function Island:is_free(x, y) return self.land[self:place(x, y)] and not self:animal_at(x, y) end
function Island:put(x, y, animal) self.occupant[self:place(x, y)] = animal end

function Island:around(x, y, reach)
  local dx, dy = -reach - 1, -reach
  return function()
    dx = dx + 1
    if dx > reach then dx, dy = -reach, dy + 1 end
    if dy <= reach then return x + dx, y + dy end
  end
end

function Island:spawn(kind, x, y)
  if not self:is_free(x, y) then return end
  local animal = setmetatable({ island = self, x = x, y = y, energy = kind.appetite / 2, age = 0, alive = true }, kind)
  animal.state = "roam"
  self:put(x, y, animal)
  table.insert(self.animals, animal)
  self.births = self.births + 1
end

function Island:pass_day()
  for place, height in ipairs(self.grass) do
    if self.land[place] then self.grass[place] = math.min(1.0, height + 0.03) end
  end
  for index = 1, #self.animals do
    local animal = self.animals[index]
    if animal.alive then animal:live() end
  end
  self.animals = filter(self.animals, function(animal) return animal.alive end)
end

local Animal = {}

function Animal:is_hungry() return self.energy < self.appetite end
function Animal:distance_to(x, y) return math.abs(self.x - x) + math.abs(self.y - y) end

function Animal:die()
  self.alive = false
  self.island:put(self.x, self.y, false)
end

function Animal:step(dx, dy)
  local island, x, y = self.island, self.x + dx, self.y + dy
  if not island:is_free(x, y) then return false end
  island:put(self.x, self.y, false)
  island:put(x, y, self)
  self.x, self.y = x, y
  return true
end

function Animal:nearest(matches)
  local found, found_x, found_y
  for x, y in self.island:around(self.x, self.y, self.sight) do
    local other = self.island:animal_at(x, y)
    if other and matches(other) and (not found or self:distance_to(x, y) < self:distance_to(found_x, found_y)) then
      found, found_x, found_y = other, x, y
    end
  end
  return found, found_x, found_y
end

function Animal:roam()
  self:step(random(3) - 2, random(3) - 2)
  return self:is_hungry() and "feed" or "breed"
end

function Animal:breed()
  self.energy = self.energy * 0.55
  self.island:spawn(getmetatable(self), self.x + random(3) - 2, self.y + random(3) - 2)
  return "roam"
end

function Animal:live()
  self.age, self.energy = self.age + 1, self.energy - self.upkeep
  if self.energy <= 0 or self.age > self.lifespan then return self:die() end
  if self.flee and self:flee() then return end
  self.state = self[self.state](self)
end

local Grazer = { edible = true }

function Grazer:feed()
  local grass, place = self.island.grass, self.island:place(self.x, self.y)
  self.energy, grass[place] = self.energy + grass[place] * self.bite, 0.0
  return "roam"
end

local Timid = {}

function Timid:flee()
  local threat, x, y = self:nearest(function(other) return other.dangerous end)
  return threat ~= nil and random(3) > 1 and self:step(sign(self.x - x), sign(self.y - y))
end

local Hunter = { dangerous = true }

function Hunter:feed()
  local prey, x, y = self:nearest(function(other) return other.edible and other.energy < self.appetite end)
  if not prey then return self:roam() end
  if self:distance_to(x, y) > 1 then
    self:step(sign(x - self.x), sign(y - self.y))
    return "feed"
  end
  self.energy = self.energy + prey.energy
  prey:die()
  return "roam"
end

local Rabbit = species(Animal, Grazer, Timid, { name = "rabbits", appetite = 6, upkeep = 0.4, bite = 2.0, sight = 1, lifespan = 50 })
local Deer = species(Animal, Grazer, { name = "deer", appetite = 20, upkeep = 0.6, bite = 3.2, sight = 2, lifespan = 120 })
local Fox = species(Animal, Hunter, { name = "foxes", appetite = 24, upkeep = 0.8, sight = 3, lifespan = 70 })

local DAYS = 1400
local island, kinds = Island.new(48), { Rabbit, Deer, Fox }
for day = 1, DAYS do
  -- Newcomers swim ashore, so that no species dies out for good.
  for _, kind in ipairs(kinds) do island:spawn(kind, random(island.size), random(island.size)) end
  island:pass_day()
  if day % 100 == 0 then
    local counts = {}
    for index, kind in ipairs(kinds) do
      counts[index] = #filter(island.animals, function(animal) return animal.name == kind.name end) .. " " .. kind.name
    end
    print(string.format("day %d: %s, %d births", day, table.concat(counts, ", "), island.births))
  end
end
