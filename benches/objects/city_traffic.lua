-- Cars, buses and lorries follow one another round a grid of one-way streets with traffic lights.
-- Classes come from a `class` helper, and are called to make instances.

local function class(parent)
  local new_class = {}
  new_class.__index = new_class
  return setmetatable(new_class, {
    __index = parent,
    __call = function(self, ...)
      local instance = setmetatable({}, self)
      instance:init(...)
      return instance
    end,
  })
end

local Random = class()
function Random:init(seed) self.state = seed end

function Random:fraction()
  self.state = self.state * 48271 % 2147483647
  return self.state / 2147483647
end

function Random:choice(list) return list[math.floor(self:fraction() * #list) + 1] end

local Queue = class()
function Queue:init() self.items, self.first, self.last = {}, 1, 0 end
function Queue:size() return self.last - self.first + 1 end
function Queue:front() return self.items[self.first] end
function Queue:back() return self.items[self.last] end

function Queue:push(item)
  self.last = self.last + 1
  self.items[self.last] = item
end

function Queue:pop()
  local item = self.items[self.first]
  self.items[self.first] = nil
  self.first = self.first + 1
  return item
end

function Queue:each()
  local at = self.first - 1
  return function()
    at = at + 1
    return self.items[at]
  end
end

local Vehicle = class()
Vehicle.length, Vehicle.power, Vehicle.top_speed = 4.5, 1.8, 16.0

function Vehicle:init(id)
  self.id = id
  self.position, self.speed, self.travelled = 0.0, 0.0, 0.0
end

function Vehicle:rear() return self.position - self.length end
function Vehicle:wanted_speed(street) return math.min(self.top_speed, street.limit) end
function Vehicle:safe_gap() return 2.0 + self.speed * 1.2 end

function Vehicle:drive(street, gap, dt)
  local ratio = self.speed / self:wanted_speed(street)
  local crowding = self:safe_gap() / math.max(gap, 0.1)
  local push = self.power * (1 - ratio * ratio - crowding * crowding)
  self.speed = math.max(0.0, self.speed + push * dt)
  local step = math.min(self.speed * dt, math.max(gap, 0.0))
  self.position, self.travelled = self.position + step, self.travelled + step
end

local Lorry = class(Vehicle)
Lorry.length, Lorry.power, Lorry.top_speed = 10.0, 0.9, 11.0
function Lorry:safe_gap() return Vehicle.safe_gap(self) * 1.5 end

local Bus = class(Lorry)
Bus.power = 1.1

function Bus:init(id)
  Lorry.init(self, id)
  self.next_stop, self.dwell = 400.0, 0.0
end

function Bus:drive(street, gap, dt)
  if self.dwell > 0 then
    self.dwell = self.dwell - dt
  elseif self.travelled >= self.next_stop then
    self.next_stop, self.dwell, self.speed = self.next_stop + 400, 8.0, 0.0
  else
    Lorry.drive(self, street, gap, dt)
  end
end

local Junction = class()
function Junction:init() self.entries, self.exits, self.green, self.timer, self.crossings = {}, {}, 1, 0.0, 0 end
function Junction:admits(street) return self.entries[self.green] == street end
function Junction:should_switch() return self.timer > 20 end

function Junction:update(dt)
  self.timer = self.timer + dt
  if self:should_switch() then self.green, self.timer = self.green % #self.entries + 1, 0.0 end
end

local SensingJunction = class(Junction)
function SensingJunction:should_switch()
  return Junction.should_switch(self) or (self.timer > 5 and self.entries[self.green]:is_empty())
end

local Street = class()
function Street:init(from, to, length, limit)
  self.to, self.length, self.limit, self.vehicles = to, length, limit, Queue()
  table.insert(from.exits, self)
  table.insert(to.entries, self)
end

function Street:is_empty() return self.vehicles:size() == 0 end
function Street:has_room() return self:is_empty() or self.vehicles:back():rear() > 2 end

function Street:update(dt, random)
  local open = self.to:admits(self)
  local obstacle = open and self.length + 30 or self.length
  for vehicle in self.vehicles:each() do
    vehicle:drive(self, obstacle - vehicle.position, dt)
    obstacle = vehicle:rear()
  end
  local leader = self.vehicles:front()
  if open and leader and leader.position >= self.length then
    local exit = random:choice(self.to.exits)
    if exit:has_room() then
      leader.position = 0.0
      exit.vehicles:push(self.vehicles:pop())
      self.to.crossings = self.to.crossings + 1
    end
  end
end

local SIDE = 7
local random, junctions, streets, fleet = Random(77), {}, {}, {}
for index = 1, SIDE * SIDE do junctions[index] = index % 3 == 0 and SensingJunction() or Junction() end
local function junction_at(row, column) return junctions[row % SIDE * SIDE + column % SIDE + 1] end
for row = 0, SIDE - 1 do
  for column = 0, SIDE - 1 do
    local here = junction_at(row, column)
    streets[#streets + 1] = Street(here, junction_at(row, column + 1), 180 + 100 * random:fraction(), 14.0)
    streets[#streets + 1] = Street(here, junction_at(row + 1, column), 120 + 100 * random:fraction(), 9.0)
  end
end
for _, street in ipairs(streets) do
  for place = 5, 1, -1 do
    local vehicle = random:choice({ Vehicle, Vehicle, Vehicle, Vehicle, Lorry, Bus })(#fleet + 1)
    vehicle.position = place * 20.0
    street.vehicles:push(vehicle)
    fleet[vehicle.id] = vehicle
  end
end

local STEPS = 3000
for _ = 1, STEPS do
  for _, junction in ipairs(junctions) do junction:update(0.25) end
  for _, street in ipairs(streets) do street:update(0.25, random) end
end

local distance, crossings = 0.0, 0
for _, vehicle in ipairs(fleet) do distance = distance + vehicle.travelled end
for _, junction in ipairs(junctions) do crossings = crossings + junction.crossings end
print(string.format("%d vehicles, %d crossings, %.3f km", #fleet, crossings, distance / 1000))
