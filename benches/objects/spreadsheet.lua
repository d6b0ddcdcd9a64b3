-- A spreadsheet: formulas are trees of objects, and an edit marks the cells that depend on it as stale.

local function class(parent)
  local members = setmetatable({}, parent)
  members.__index = members
  return members
end

local Set = class()
function Set.new() return setmetatable({ list = {}, places = {} }, Set) end

function Set:add(item)
  if self.places[item] then return end
  self.list[#self.list + 1] = item
  self.places[item] = #self.list
end

function Set:remove(item)
  local place = self.places[item]
  if not place then return end
  local last = self.list[#self.list]
  self.list[place], self.places[last] = last, place
  self.list[#self.list], self.places[item] = nil, nil
end

function Set:each(action)
  for _, item in ipairs(self.list) do action(item) end
end

local Formula = class()
function Formula:visit_cells() end

local Constant = class(Formula)
function Constant.new(number) return setmetatable({ number = number }, Constant) end
function Constant:evaluate() return self.number end

local Reference = class(Formula)
function Reference.new(cell) return setmetatable({ cell = cell }, Reference) end
function Reference:evaluate() return self.cell:value() end
function Reference:visit_cells(visit) visit(self.cell) end

local Binary = class(Formula)
function Binary:of(left, right) return setmetatable({ left = left, right = right }, self) end
function Binary:evaluate() return self:combine(self.left:evaluate(), self.right:evaluate()) end

function Binary:visit_cells(visit)
  self.left:visit_cells(visit)
  self.right:visit_cells(visit)
end

local Add, Subtract, Multiply, Exceeds = class(Binary), class(Binary), class(Binary), class(Binary)
function Add:combine(a, b) return a + b end
function Subtract:combine(a, b) return a - b end
function Multiply:combine(a, b) return a * b end
function Exceeds:combine(a, b) return a > b end

local Choice = class(Binary)

function Choice.new(test, yes, no)
  local self = Choice:of(yes, no)
  self.test = test
  return self
end

function Choice:evaluate() return (self.test:evaluate() and self.left or self.right):evaluate() end

function Choice:visit_cells(visit)
  self.test:visit_cells(visit)
  Binary.visit_cells(self, visit)
end

local Aggregate = class(Formula)
function Aggregate:over(range) return setmetatable({ range = range }, self) end
function Aggregate:finish(total) return total end

function Aggregate:visit_cells(visit)
  for cell in self.range:cells() do visit(cell) end
end

function Aggregate:evaluate()
  local total = self.start
  for cell in self.range:cells() do total = self:fold(total, cell:value()) end
  return self:finish(total)
end

local Sum, Largest = class(Aggregate), class(Aggregate)
Sum.start, Largest.start = 0.0, -math.huge
function Sum:fold(total, value) return total + value end
function Largest:fold(total, value) return math.max(total, value) end

local Mean = class(Sum)
function Mean:finish(total) return total / self.range:size() end

local Range = class()
function Range:size() return (self.bottom - self.top + 1) * (self.right - self.left + 1) end

function Range:cells()
  local row, column = self.top, self.left - 1
  return function()
    column = column + 1
    if column > self.right then row, column = row + 1, self.left end
    if row <= self.bottom then return self.sheet:cell(row, column) end
  end
end

local Cell = class()
local evaluations = 0

function Cell.new() return setmetatable({ formula = Constant.new(0.0), stale = true, readers = Set.new() }, Cell) end

function Cell:value()
  if self.stale then
    self.cached, self.stale = self.formula:evaluate(), false
    evaluations = evaluations + 1
  end
  return self.cached
end

function Cell:invalidate()
  if self.stale then return end
  self.stale = true
  self.readers:each(Cell.invalidate)
end

function Cell:set(formula)
  self.formula:visit_cells(function(source) source.readers:remove(self) end)
  self.formula = formula
  formula:visit_cells(function(source) source.readers:add(self) end)
  self:invalidate()
end

local Sheet = class()
function Sheet.new() return setmetatable({ rows = {} }, Sheet) end

function Sheet:cell(row, column)
  if not self.rows[row] then self.rows[row] = {} end
  local cells = self.rows[row]
  if not cells[column] then cells[column] = Cell.new() end
  return cells[column]
end

function Sheet:range(top, left, bottom, right)
  return setmetatable({ sheet = self, top = top, left = left, bottom = bottom, right = right }, Range)
end

local seed = 123
local function random(limit)
  seed = seed * 48271 % 2147483647
  return seed % limit + 1
end

-- A ledger, with a row for each month.
local MONTHS, EDITS = 120, 1600
local UNITS, PRICE, COSTS, PROFIT, TAX, BALANCE, TREND, PEAK = 1, 2, 3, 4, 5, 6, 7, 8
local sheet = Sheet.new()
local function ref(row, column) return Reference.new(sheet:cell(row, column)) end

local function tax_formula(row, rate)
  local profit = ref(row, PROFIT)
  return Choice.new(Exceeds:of(profit, Constant.new(0)), Multiply:of(profit, Constant.new(rate)), Constant.new(0.0))
end

for row = 1, MONTHS do
  local carried = row > 1 and Multiply:of(ref(row - 1, BALANCE), Constant.new(1.002)) or Constant.new(500.0)
  local year_start = math.max(1, row - 11)
  for column = UNITS, COSTS do sheet:cell(row, column):set(Constant.new(random(40))) end
  sheet:cell(row, PROFIT):set(Subtract:of(Multiply:of(ref(row, UNITS), ref(row, PRICE)), ref(row, COSTS)))
  sheet:cell(row, TAX):set(tax_formula(row, 0.2))
  sheet:cell(row, BALANCE):set(Add:of(carried, Subtract:of(ref(row, PROFIT), ref(row, TAX))))
  sheet:cell(row, TREND):set(Mean:over(sheet:range(year_start, BALANCE, row, BALANCE)))
  sheet:cell(row, PEAK):set(Largest:over(sheet:range(year_start, PROFIT, row, TAX)))
end
local summary = sheet:cell(MONTHS + 1, 1)
summary:set(Sum:over(sheet:range(1, TREND, MONTHS, PEAK)))

local checksum = 0.0
for edit = 1, EDITS do
  local row = random(MONTHS)
  if edit % 5 == 0 then
    sheet:cell(row, TAX):set(tax_formula(row, random(40) / 100))
  else
    sheet:cell(row, random(COSTS)):set(Constant.new(random(160) / 4))
  end
  checksum = checksum + summary:value() / 1000
end
print(string.format("%d evaluations, summary %.3f, checksum %.3f", evaluations, summary:value(), checksum))
