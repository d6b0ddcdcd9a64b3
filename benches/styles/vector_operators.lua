-- Operator metamethods on small vectors, each of which makes a new one: a chain of springs.

local Vector = {}
Vector.__index = Vector

local function vector(x, y, z) return setmetatable({ x = x, y = y, z = z }, Vector) end

function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y, a.z + b.z) end
function Vector.__sub(a, b) return vector(a.x - b.x, a.y - b.y, a.z - b.z) end
function Vector.__unm(a) return vector(-a.x, -a.y, -a.z) end
function Vector.__div(a, k) return vector(a.x / k, a.y / k, a.z / k) end
function Vector.__mul(a, b)
  if type(a) == "number" then a, b = b, a end
  return vector(a.x * b, a.y * b, a.z * b)
end
function Vector.__eq(a, b) return a.x == b.x and a.y == b.y and a.z == b.z end
function Vector.__lt(a, b) return a:dot(a) < b:dot(b) end
function Vector:dot(other) return self.x * other.x + self.y * other.y + self.z * other.z end

local COUNT, STEP = 40, 0.01
local gravity, rest = vector(0, -1, 0), vector(0, 0, 0)
local positions, velocities = {}, {}
for i = 1, COUNT do positions[i], velocities[i] = vector(i, 0, i % 3), rest end

local fastest, still = rest, 0
for _ = 1, 3500 do
  for i = 2, COUNT - 1 do
    local pull = (positions[i - 1] - positions[i]) + (positions[i + 1] - positions[i])
    local velocity = velocities[i] + (50 * pull + gravity + -velocities[i] / 4) * STEP
    if fastest < velocity then fastest = velocity end
    if velocity == rest then still = still + 1 end
    velocities[i] = velocity
  end
  for i = 2, COUNT - 1 do positions[i] = positions[i] + velocities[i] * STEP end
end
print(string.format("%.4f %.4f %d", positions[20].y, fastest:dot(fastest), still))
