-- Trains a small neural network to tell which ring of a target a point lies in. Matrices are flat arrays of floats.

local function class(parent)
  local members = {}
  local metatable = { __index = members }
  function members.new(...)
    local self = setmetatable({}, metatable)
    if self.init then self:init(...) end
    return self
  end
  return setmetatable(members, { __index = parent })
end

local seed = 1958
local function uniform(low, high)
  seed = seed * 48271 % 2147483647
  return low + (high - low) * seed / 2147483647
end

local Matrix = class()

function Matrix:init(rows, columns)
  self.rows, self.columns, self.data = rows, columns, {}
  for index = 1, rows * columns do self.data[index] = 0.0 end
end

function Matrix:index(row, column) return (row - 1) * self.columns + column end
function Matrix:get(row, column) return self.data[self:index(row, column)] end
function Matrix:set(row, column, value) self.data[self:index(row, column)] = value end

function Matrix:fill(value_at)
  for row = 1, self.rows do
    for column = 1, self.columns do self:set(row, column, value_at(row, column)) end
  end
  return self
end

function Matrix:map(transform)
  local result = Matrix.new(self.rows, self.columns)
  for index, value in ipairs(self.data) do result.data[index] = transform(value, index) end
  return result
end

function Matrix:transposed()
  return Matrix.new(self.columns, self.rows):fill(function(row, column) return self:get(column, row) end)
end

function Matrix:times(other)
  assert(self.columns == other.rows, "the shapes do not fit")
  local product = Matrix.new(self.rows, other.columns)
  for row = 1, self.rows do
    for column = 1, other.columns do
      local sum = 0.0
      for inner = 1, self.columns do sum = sum + self:get(row, inner) * other:get(inner, column) end
      product:set(row, column, sum)
    end
  end
  return product
end

function Matrix:largest_in_row(row)
  local best = 1
  for column = 2, self.columns do
    if self:get(row, column) > self:get(row, best) then best = column end
  end
  return best
end

-- Weights that learn, with momentum.
local Parameter = class(Matrix)

function Parameter:init(rows, columns, spread)
  Matrix.init(self, rows, columns)
  self:fill(function() return uniform(-spread, spread) end)
  self.velocity = Matrix.new(rows, columns)
end

function Parameter:descend(gradient, rate)
  local weights, velocity = self.data, self.velocity.data
  for index = 1, #weights do
    velocity[index] = 0.9 * velocity[index] - rate * gradient.data[index]
    weights[index] = weights[index] + velocity[index]
  end
end

local Dense = class()

function Dense:init(inputs, outputs)
  self.weights = Parameter.new(inputs, outputs, math.sqrt(3 / inputs))
  self.biases = Parameter.new(1, outputs, 0.5)
end

function Dense:forward(input)
  self.input = input
  local output = input:times(self.weights)
  return output:fill(function(row, column) return output:get(row, column) + self.biases:get(1, column) end)
end

function Dense:backward(gradient, rate)
  local upstream = gradient:times(self.weights:transposed())
  local ones = Matrix.new(1, gradient.rows):map(function() return 1.0 end)
  self.weights:descend(self.input:transposed():times(gradient), rate)
  self.biases:descend(ones:times(gradient), rate)
  return upstream
end

local Activation = class()

function Activation:forward(input)
  self.input = input
  return input:map(function(value) return self:apply(value) end)
end

function Activation:backward(gradient)
  return gradient:map(function(value, index) return value * self:slope(self.input.data[index]) end)
end

local Rectifier = class(Activation)
function Rectifier:apply(x) return x > 0 and x or 0.05 * x end
function Rectifier:slope(x) return x > 0 and 1.0 or 0.05 end

local Softsign = class(Activation)
function Softsign:apply(x) return x / (1 + math.abs(x)) end

function Softsign:slope(x)
  local scale = 1 + math.abs(x)
  return 1 / (scale * scale)
end

local Network = class()
function Network:init(...) self.layers = { ... } end

function Network:predict(signal)
  for _, layer in ipairs(self.layers) do signal = layer:forward(signal) end
  return signal
end

function Network:train(points, targets, rate)
  local gradient = self:predict(points):map(function(value, index) return (value - targets.data[index]) / points.rows end)
  for index = #self.layers, 1, -1 do gradient = self.layers[index]:backward(gradient, rate) end
end

local RINGS = 3

local function sample(count)
  local points = Matrix.new(count, 2):fill(function() return uniform(-1, 1) end)
  local targets = Matrix.new(count, RINGS)
  for row = 1, count do
    local x, y = points:get(row, 1), points:get(row, 2)
    targets:set(row, math.min(RINGS, math.floor(math.sqrt(x * x + y * y) / 0.45) + 1), 1.0)
  end
  return points, targets
end

local BATCHES = 60
local network = Network.new(Dense.new(2, 12), Rectifier.new(), Dense.new(12, 10), Softsign.new(), Dense.new(10, RINGS))
for epoch = 1, 5 do
  for _ = 1, BATCHES do
    local points, targets = sample(16)
    network:train(points, targets, 0.05)
  end
  local points, targets = sample(200)
  local guesses, right = network:predict(points), 0
  for row = 1, points.rows do
    if guesses:largest_in_row(row) == targets:largest_in_row(row) then right = right + 1 end
  end
  print(string.format("epoch %d: %d of %d right, first output %.6f", epoch, right, points.rows, guesses:get(1, 1)))
end
