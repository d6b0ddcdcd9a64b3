-- A ray tracer: spheres on a chequered plane, with shadows and reflections.

local sqrt, floor, max, min = math.sqrt, math.floor, math.max, math.min
local SIZE, BOUNCES, EPSILON = 190, 3, 1e-6

local function vec(x, y, z) return { x = x, y = y, z = z } end
local function add(a, b) return vec(a.x + b.x, a.y + b.y, a.z + b.z) end
local function sub(a, b) return vec(a.x - b.x, a.y - b.y, a.z - b.z) end
local function scale(a, k) return vec(a.x * k, a.y * k, a.z * k) end
local function dot(a, b) return a.x * b.x + a.y * b.y + a.z * b.z end
local function unit(a) return scale(a, 1 / sqrt(dot(a, a))) end

local Sphere = {}
Sphere.__index = Sphere

function Sphere:hit(origin, direction)
  local offset = sub(self.centre, origin)
  local along = dot(offset, direction)
  local square = self.radius * self.radius - dot(offset, offset) + along * along
  if square >= 0 then return along - sqrt(square) end
end
function Sphere:normal(point) return unit(sub(point, self.centre)) end
function Sphere:colour() return self.paint end

local Floor = { up = vec(0, 1, 0), light = vec(0.9, 0.9, 0.9), dark = vec(0.1, 0.1, 0.2), shine = 0.2 }

function Floor:hit(origin, direction)
  if direction.y < 0 then return -origin.y / direction.y end
end
function Floor:normal() return self.up end
function Floor:colour(point) return (floor(point.x) + floor(point.z)) % 2 == 0 and self.light or self.dark end

local things = { Floor }
for i = 1, 7 do
  local radius = 0.4 + i % 3 * 0.3
  local centre, paint = vec(i * 1.3 - 5.2, radius, 5 + i % 4), vec(i / 7, 1 - i / 7, i % 2)
  things[#things + 1] = setmetatable({ centre = centre, radius = radius, paint = paint, shine = i / 10 }, Sphere)
end
local lamps = { vec(-4, 6, 0), vec(5, 8, 3) }
local sky = vec(0.4, 0.6, 0.9)

local function nearest(origin, direction)
  local found, least = nil, math.huge
  for _, thing in ipairs(things) do
    local distance = thing:hit(origin, direction)
    if distance and distance > EPSILON and distance < least then found, least = thing, distance end
  end
  return found, least
end

local function trace(origin, direction, bounces)
  local thing, distance = nearest(origin, direction)
  if not thing then return sky end
  local point = add(origin, scale(direction, distance))
  local normal, brightness = thing:normal(point), 0.1
  for _, lamp in ipairs(lamps) do
    local toward = unit(sub(lamp, point))
    if not nearest(point, toward) then brightness = brightness + 0.5 * max(0, dot(normal, toward)) end
  end
  local colour = scale(thing:colour(point), brightness)
  if bounces == 0 then return colour end
  local mirrored = sub(direction, scale(normal, 2 * dot(direction, normal)))
  return add(scale(colour, 1 - thing.shine), scale(trace(point, mirrored, bounces - 1), thing.shine))
end

local function byte(channel) return floor(min(1, channel) * 255) end

local eye, red, green, blue = vec(0.01, 1.5, -1), 0, 0, 0
for row = 1, SIZE do
  for column = 1, SIZE do
    local colour = trace(eye, unit(vec(column / SIZE - 0.5, 0.35 - row / SIZE, 0.7)), BOUNCES)
    red, green, blue = red + byte(colour.x), green + byte(colour.y), blue + byte(colour.z)
  end
end
print(string.format("%.1f %.1f %.1f", red / SIZE ^ 2, green / SIZE ^ 2, blue / SIZE ^ 2))
