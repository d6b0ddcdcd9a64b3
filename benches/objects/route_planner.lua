-- Plans routes over rough country with A*, for travellers who each judge the ground in their own way.
-- Classes are prototypes: `Object:new` makes both subclasses and instances.

local Object = {}

function Object:new(fields)
  fields = fields or {}
  self.__index = self
  return setmetatable(fields, self)
end

local seed = 31337
local function random(limit)
  seed = seed * 48271 % 2147483647
  return seed % limit + 1
end

local Heap = Object:new()

function Heap.ordered_by(before) return Heap:new({ items = {}, before = before }) end
function Heap:is_empty() return #self.items == 0 end
function Heap:in_order(a, b) return self.before(self.items[a], self.items[b]) end
function Heap:swap(a, b) self.items[a], self.items[b] = self.items[b], self.items[a] end

function Heap:rise(at)
  local parent = math.floor(at / 2)
  if at > 1 and self:in_order(at, parent) then
    self:swap(at, parent)
    return self:rise(parent)
  end
end

function Heap:sink(at)
  local best = at
  for child = 2 * at, math.min(2 * at + 1, #self.items) do
    if self:in_order(child, best) then best = child end
  end
  if best ~= at then
    self:swap(at, best)
    return self:sink(best)
  end
end

function Heap:push(item)
  table.insert(self.items, item)
  self:rise(#self.items)
end

function Heap:pop()
  self:swap(1, #self.items)
  local item = table.remove(self.items)
  self:sink(1)
  return item
end

local Map = Object:new()
local TERRAINS = { "grass", "grass", "grass", "road", "road", "forest", "marsh", "rock" }
local DIRECTIONS = { { 1, 0 }, { 0, 1 }, { -1, 0 }, { 0, -1 }, { 1, 1 }, { -1, 1 }, { -1, -1 }, { 1, -1 } }

function Map.generate(width, height)
  local map = Map:new({ width = width, height = height, rows = {} })
  for y = 1, height do
    local row = {}
    for x = 1, width do
      row[x] = { id = (y - 1) * width + x, x = x, y = y, terrain = TERRAINS[random(#TERRAINS)], level = random(40) / 10 }
    end
    map.rows[y] = row
  end
  return map
end

function Map:contains(x, y) return x >= 1 and x <= self.width and y >= 1 and y <= self.height end
function Map:tile(x, y) return self:contains(x, y) and self.rows[y][x] or nil end
function Map:any_tile() return self:tile(random(self.width), random(self.height)) end

function Map:neighbours(tile)
  local index = 0
  return function()
    while index < #DIRECTIONS do
      index = index + 1
      local direction = DIRECTIONS[index]
      local other = self:tile(tile.x + direction[1], tile.y + direction[2])
      if other then return other, index > 4 and 1.5 or 1.0 end
    end
  end
end

local Traveller = Object:new({ effort = { road = 1.0, grass = 1.5, forest = 2.5, marsh = 4.0 } })

function Traveller:can_enter(tile) return self.effort[tile.terrain] ~= nil end
function Traveller:step_cost(_, to) return self.effort[to.terrain] end

function Traveller:estimate(from, to)
  local dx, dy = from.x - to.x, from.y - to.y
  return math.sqrt(dx * dx + dy * dy)
end

local Cyclist = Traveller:new({ effort = { road = 1.0, grass = 2.0, forest = 6.0 } })
function Cyclist:step_cost(from, to) return Traveller.step_cost(self, from, to) + math.max(0, to.level - from.level) end

local Climber = Traveller:new()
function Climber:can_enter() return true end
function Climber:step_cost(from, to) return (self.effort[to.terrain] or 3.0) + math.abs(to.level - from.level) / 4 end

local function more_promising(a, b)
  if a.outlook ~= b.outlook then return a.outlook < b.outlook end
  return a.tile.id < b.tile.id
end

local function count_steps(node) return node.previous and 1 + count_steps(node.previous) or 0 end

function Traveller:plan(map, start, goal)
  local open, settled, cheapest = Heap.ordered_by(more_promising), {}, {}
  for id = 1, map.width * map.height do settled[id], cheapest[id] = false, math.huge end
  open:push({ tile = start, cost = 0.0, outlook = 0.0 })
  while not open:is_empty() do
    local node = open:pop()
    if node.tile == goal then return node end
    if not settled[node.tile.id] then
      settled[node.tile.id] = true
      for tile, distance in map:neighbours(node.tile) do
        if not settled[tile.id] and self:can_enter(tile) then
          local cost = node.cost + distance * self:step_cost(node.tile, tile)
          if cost < cheapest[tile.id] then
            cheapest[tile.id] = cost
            open:push({ tile = tile, cost = cost, outlook = cost + self:estimate(tile, goal), previous = node })
          end
        end
      end
    end
  end
  return nil, "no route"
end

local TRIPS = 20
local map = Map.generate(80, 60)
local party = { Traveller:new({ name = "walker" }), Cyclist:new({ name = "cyclist" }), Climber:new({ name = "climber" }) }
for _, traveller in ipairs(party) do
  local found, steps, cost = 0, 0, 0.0
  for _ = 1, TRIPS do
    local route = traveller:plan(map, map:any_tile(), map:any_tile())
    if route then found, steps, cost = found + 1, steps + count_steps(route), cost + route.cost end
  end
  print(string.format("%-8s %d routes, %d steps, cost %.3f", traveller.name, found, steps, cost))
end
