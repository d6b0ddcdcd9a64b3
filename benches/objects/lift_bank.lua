-- A bank of lifts serves an office tower. Objects are tables of closures over private state, and talk through signals.

local FLOORS, CAPACITY = 24, 10

local function Random(seed)
  local self = {}

  function self.up_to(limit)
    seed = seed * 48271 % 2147483647
    return seed % limit + 1
  end

  function self.one_in(odds) return self.up_to(odds) == 1 end
  return self
end

local function Signal()
  local self, listeners = {}, {}
  function self.connect(listener) listeners[#listeners + 1] = listener end

  function self.emit(...)
    for _, listener in ipairs(listeners) do listener(...) end
  end

  return self
end

local function Bag()
  local self, items = {}, {}
  function self.size() return #items end
  function self.add(item) table.insert(items, item) end

  -- Removes the items for which `take` returns true.
  function self.drain(take)
    local kept = 0
    for index = 1, #items do
      local item = items[index]
      items[index] = nil
      if not take(item) then
        kept = kept + 1
        items[kept] = item
      end
    end
  end

  return self
end

local function Statistic()
  local self, count, mean, squares, worst = {}, 0, 0.0, 0.0, 0

  function self.add(value)
    local offset = value - mean
    count, worst = count + 1, math.max(worst, value)
    mean = mean + offset / count
    squares = squares + offset * (value - mean)
  end

  function self.describe()
    return string.format("%d, mean %.3f, deviation %.3f, worst %d", count, mean, math.sqrt(squares / count), worst)
  end

  return self
end

local function floors_from(floor, direction)
  return function()
    floor = floor + direction
    if floor >= 1 and floor <= FLOORS then return floor end
  end
end

local function Lift(floor)
  local self = { opened = Signal(), riders = Bag() }
  local stops, direction, door_timer = {}, 1, 0
  for level = 1, FLOORS do stops[level] = false end

  local function has_stop_ahead()
    for level in floors_from(floor, direction) do
      if stops[level] then return true end
    end
    return false
  end

  function self.serves() return true end
  function self.is_full() return self.riders.size() >= CAPACITY end
  function self.request(level) stops[level] = true end

  function self.cost(level)
    local behind = (level - floor) * direction < 0
    return math.abs(level - floor) + (behind and FLOORS / 2 or 0) + 2 * self.riders.size()
  end

  function self.tick()
    if door_timer > 0 then
      door_timer = door_timer - 1
    elseif stops[floor] then
      stops[floor], door_timer = false, 2
      self.opened.emit(self, floor)
    elseif has_stop_ahead() then
      floor = floor + direction
    else
      direction = -direction
    end
  end

  return self
end

local function ExpressLift(floor)
  local self = Lift(floor)
  local plain_cost = self.cost
  function self.serves(level) return level == 1 or level > FLOORS / 2 end
  function self.cost(level) return plain_cost(level) * 0.75 end
  return self
end

local function Tower(lifts)
  local self = { boarded = Signal(), arrived = Signal() }
  local landings, now = {}, 0
  for floor = 1, FLOORS do landings[floor] = Bag() end

  local function dispatch(person)
    local best, lowest = nil, math.huge
    for _, lift in ipairs(lifts) do
      if lift.serves(person.from) and lift.serves(person.to) then
        local cost = lift.cost(person.from)
        if cost < lowest then best, lowest = lift, cost end
      end
    end
    best.request(person.from)
  end

  local function exchange(lift, floor)
    lift.riders.drain(function(person)
      if person.to ~= floor then return false end
      self.arrived.emit(now - person.since)
      return true
    end)
    landings[floor].drain(function(person)
      if lift.is_full() or not lift.serves(person.to) then
        dispatch(person)
        return false
      end
      lift.riders.add(person)
      lift.request(person.to)
      self.boarded.emit(now - person.since)
      return true
    end)
  end

  function self.call(from, to)
    local person = { from = from, to = to, since = now }
    landings[from].add(person)
    dispatch(person)
  end

  function self.tick()
    now = now + 1
    for _, lift in ipairs(lifts) do lift.tick() end
  end

  for _, lift in ipairs(lifts) do lift.opened.connect(exchange) end
  return self
end

local TICKS = 160000
local random, waits, journeys = Random(1853), Statistic(), Statistic()
local tower = Tower({ Lift(1), Lift(8), Lift(16), Lift(24), ExpressLift(1), ExpressLift(20) })
tower.boarded.connect(waits.add)
tower.arrived.connect(journeys.add)
for _ = 1, TICKS do
  if random.one_in(2) then
    local from = random.one_in(3) and 1 or random.up_to(FLOORS)
    local to = random.one_in(3) and 1 or random.up_to(FLOORS)
    if from ~= to then tower.call(from, to) end
  end
  tower.tick()
end
print("waits: " .. waits.describe())
print("journeys: " .. journeys.describe())
