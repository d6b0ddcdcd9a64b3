-- A cloth of particles and links hangs in the wind, drapes over a ball, and tears where it is stretched too far.
-- Vectors are small immutable objects. Subclasses come from `Base:extend()` and reach their parent through `super`.

local Base = {}
Base.__index = Base

function Base:extend()
  local subclass = setmetatable({ super = self }, self)
  subclass.__index = subclass
  return subclass
end

function Base:create(...)
  local instance = setmetatable({}, self)
  instance:init(...)
  return instance
end

local Vector = {}
Vector.__index = Vector

local function vector(x, y, z) return setmetatable({ x = x, y = y, z = z }, Vector) end
function Vector:plus(other) return vector(self.x + other.x, self.y + other.y, self.z + other.z) end
function Vector:minus(other) return vector(self.x - other.x, self.y - other.y, self.z - other.z) end
function Vector:times(factor) return vector(self.x * factor, self.y * factor, self.z * factor) end
function Vector:dot(other) return self.x * other.x + self.y * other.y + self.z * other.z end
function Vector:length() return math.sqrt(self:dot(self)) end

local Particle = Base:extend()

function Particle:init(position)
  self.position, self.previous = position, position
  self.force = vector(0.0, 0.0, 0.0)
  self.pinned = false
end

function Particle:velocity() return self.position:minus(self.previous) end
function Particle:push(force) self.force = self.force:plus(force) end

function Particle:move(offset)
  if not self.pinned then self.position = self.position:plus(offset) end
end

function Particle:advance(dt)
  local step = self:velocity():times(0.99):plus(self.force:times(dt * dt))
  self.previous, self.force = self.position, vector(0.0, 0.0, 0.0)
  self:move(step)
end

local Link = Base:extend()
Link.stiffness = 1.0

function Link:init(a, b)
  self.a, self.b = a, b
  self.rest = self:span():length()
end

function Link:span() return self.b.position:minus(self.a.position) end
function Link:excess(length) return length - self.rest end
function Link:is_broken() return false end

function Link:relax()
  local span = self:span()
  local length = span:length()
  local correction = span:times(0.5 * self.stiffness * self:excess(length) / length)
  self.a:move(correction)
  self.b:move(correction:times(-1))
end

-- A thread resists stretching only.
local Thread = Link:extend()
Thread.stiffness = 0.6
function Thread:excess(length) return math.max(0.0, Thread.super.excess(self, length)) end

local Seam = Thread:extend()
function Seam:init(a, b, strength)
  Seam.super.init(self, a, b)
  self.strength = strength
end

function Seam:is_broken() return self:span():length() > self.rest * self.strength end

local Gravity = Base:extend()
function Gravity:init(pull) self.pull = vector(0.0, -pull, 0.0) end
function Gravity:act_on(particle) particle:push(self.pull) end

local Wind = Base:extend()
function Wind:init(direction) self.direction = direction end

function Wind:act_on(particle, time)
  local gust = math.abs((time + particle.position.x * 0.3) % 2 - 1)
  particle:push(self.direction:times(gust):minus(particle:velocity():times(4)))
end

local Ball = Base:extend()
function Ball:init(centre, radius) self.centre, self.radius = centre, radius end

function Ball:act_on(particle)
  local offset = particle.position:minus(self.centre)
  local distance = offset:length()
  if distance < self.radius then particle:move(offset:times(self.radius / distance - 1)) end
end

local Cloth = Base:extend()

function Cloth:init(columns, rows, spacing)
  self.particles, self.links, self.time, self.tears = {}, {}, 0.0, 0
  local function at(column, row) return self.particles[(row - 1) * columns + column] end
  for row = 1, rows do
    for column = 1, columns do
      local particle = Particle:create(vector(column * spacing, 0.0, row * spacing))
      particle.pinned = row == 1 and column % 5 == 1
      table.insert(self.particles, particle)
      if column > 1 then self:join(Link:create(at(column - 1, row), particle)) end
      if row > 1 then self:join(Seam:create(at(column, row - 1), particle, 1.4 + column % 3 * 0.2)) end
      if row > 1 and column > 1 then self:join(Thread:create(at(column - 1, row - 1), particle)) end
    end
  end
end

function Cloth:join(link) self.links[#self.links + 1] = link end

function Cloth:step(influences, dt)
  self.time = self.time + dt
  for _, particle in ipairs(self.particles) do
    for _, influence in ipairs(influences) do influence:act_on(particle, self.time) end
    particle:advance(dt)
  end
  for _ = 1, 3 do
    for _, link in ipairs(self.links) do link:relax() end
  end
  for index = #self.links, 1, -1 do
    if self.links[index]:is_broken() then
      table.remove(self.links, index)
      self.tears = self.tears + 1
    end
  end
end

function Cloth:centre()
  local sum = vector(0.0, 0.0, 0.0)
  for _, particle in ipairs(self.particles) do sum = sum:plus(particle.position) end
  return sum:times(1 / #self.particles)
end

local FRAMES = 170
local cloth = Cloth:create(16, 14, 0.2)
local influences = { Gravity:create(9.8), Wind:create(vector(1.0, 0.0, 3.0)), Ball:create(vector(1.7, -1.6, 1.0), 0.7) }
for _ = 1, FRAMES do cloth:step(influences, 1 / 50) end
local centre = cloth:centre()
print(string.format("centre %.5f %.5f %.5f, %d links, %d tears", centre.x, centre.y, centre.z, #cloth.links, cloth.tears))
