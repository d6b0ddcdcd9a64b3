-- Sets sudoku puzzles: fills a grid, then takes clues away while the solution stays unique.

local Random = {}
Random.__index = Random

function Random.new(seed) return setmetatable({ state = seed }, Random) end

function Random:up_to(limit)
  self.state = self.state * 48271 % 2147483647
  return self.state % limit + 1
end

function Random:permutation(count)
  local order = {}
  for index = 1, count do
    local other = self:up_to(index)
    order[index] = order[other]
    order[other] = index
  end
  return order
end

-- A row, a column or a box.
local House = {}
House.__index = House

function House.new()
  local self = setmetatable({}, House)
  self.used = {}
  for digit = 1, 9 do self.used[digit] = false end
  return self
end

function House:has(digit) return self.used[digit] end
function House:mark(digit, used) self.used[digit] = used end

local Cell = {}
Cell.__index = Cell

function Cell.new(row, column, box) return setmetatable({ row = row, column = column, box = box, digit = 0 }, Cell) end
function Cell:is_blank() return self.digit == 0 end
function Cell:allows(digit) return not (self.row:has(digit) or self.column:has(digit) or self.box:has(digit)) end

function Cell:mark(used)
  self.row:mark(self.digit, used)
  self.column:mark(self.digit, used)
  self.box:mark(self.digit, used)
end

function Cell:write(digit)
  self.digit = digit
  self:mark(true)
end

function Cell:erase()
  local digit = self.digit
  self:mark(false)
  self.digit = 0
  return digit
end

function Cell:count_options()
  local count = 0
  for digit = 1, 9 do
    if self:allows(digit) then count = count + 1 end
  end
  return count
end

function Cell:options()
  local digit = 0
  return function()
    while digit < 9 do
      digit = digit + 1
      if self:allows(digit) then return digit end
    end
  end
end

local Grid = {}
Grid.__index = Grid

function Grid.new()
  local rows, columns, boxes, cells = {}, {}, {}, {}
  for index = 1, 9 do rows[index], columns[index], boxes[index] = House.new(), House.new(), House.new() end
  for row = 1, 9 do
    for column = 1, 9 do
      local box = math.floor((row - 1) / 3) * 3 + math.ceil(column / 3)
      table.insert(cells, Cell.new(rows[row], columns[column], boxes[box]))
    end
  end
  return setmetatable({ cells = cells, guesses = 0 }, Grid)
end

function Grid:tightest_blank()
  local best, fewest = nil, 10
  for _, cell in ipairs(self.cells) do
    if cell:is_blank() then
      local count = cell:count_options()
      if count < fewest then best, fewest = cell, count end
      if count <= 1 then break end
    end
  end
  return best
end

function Grid:fill(random)
  local cell = self:tightest_blank()
  if not cell then return true end
  for _, digit in ipairs(random:permutation(9)) do
    if cell:allows(digit) then
      cell:write(digit)
      if self:fill(random) then return true end
      cell:erase()
    end
  end
  return false
end

function Grid:count_solutions(limit)
  local cell = self:tightest_blank()
  if not cell then return 1 end
  local found = 0
  for digit in cell:options() do
    self.guesses = self.guesses + 1
    cell:write(digit)
    found = found + self:count_solutions(limit - found)
    cell:erase()
    if found >= limit then break end
  end
  return found
end

function Grid:thin_out(random)
  local clues = #self.cells
  for _, index in ipairs(random:permutation(#self.cells)) do
    local cell = self.cells[index]
    local digit = cell:erase()
    if self:count_solutions(2) == 1 then
      clues = clues - 1
    else
      cell:write(digit)
    end
  end
  return clues
end

function Grid:__tostring()
  local marks = {}
  for index, cell in ipairs(self.cells) do marks[index] = cell:is_blank() and "." or tostring(cell.digit) end
  return table.concat(marks)
end

local PUZZLES = 4
local random = Random.new(1979)
for _ = 1, PUZZLES do
  local grid = Grid.new()
  assert(grid:fill(random))
  local clues = grid:thin_out(random)
  print(tostring(grid), clues, grid.guesses)
end
