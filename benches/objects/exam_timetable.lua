-- Timetables exams with a constraint solver: propagation, backtracking on a trail, and the smallest domain first.
-- A subclass's constructor calls its parent's, and then replaces the metatable.

local Trail = {}
Trail.__index = Trail

function Trail.new() return setmetatable({ variables = {}, values = {}, size = 0 }, Trail) end

function Trail:record(variable, value)
  self.size = self.size + 1
  self.variables[self.size], self.values[self.size] = variable, value
end

function Trail:rewind(size)
  for index = self.size, size + 1, -1 do self.variables[index]:restore(self.values[index]) end
  self.size = size
end

local Variable = {}
Variable.__index = Variable

function Variable.new(solver, limit)
  local self = setmetatable({ solver = solver, possible = {}, count = limit, constraints = {} }, Variable)
  for value = 1, limit do self.possible[value] = true end
  return self
end

local function next_value(variable, after)
  for value = after + 1, #variable.possible do
    if variable.possible[value] then return value end
  end
end

function Variable:values() return next_value, self, 0 end
function Variable:is_fixed() return self.count == 1 end
function Variable:lowest() return next_value(self, 0) end
function Variable:restore(value) self.possible[value], self.count = true, self.count + 1 end

function Variable:highest()
  local value = #self.possible
  while not self.possible[value] do value = value - 1 end
  return value
end

-- This and `keep` return false if no value is left.
function Variable:exclude(value)
  if not self.possible[value] then return true end
  self.possible[value], self.count = false, self.count - 1
  self.solver:changed(self, value)
  return self.count > 0
end

function Variable:keep(wanted)
  for value in self:values() do
    if not wanted(value) and not self:exclude(value) then return false end
  end
  return true
end

local Constraint = {}
Constraint.__index = Constraint

function Constraint.new(variables)
  local self = setmetatable({ variables = variables, queued = false }, Constraint)
  for _, variable in ipairs(variables) do table.insert(variable.constraints, self) end
  return self
end

-- Exams that share students, and so need `gap` free sittings between them.
local Apart = setmetatable({}, Constraint)
Apart.__index = Apart

function Apart.new(a, b, gap)
  local self = Constraint.new({ a, b })
  self.gap = gap
  return setmetatable(self, Apart)
end

function Apart:push_away(fixed, other)
  if not fixed:is_fixed() then return true end
  local sitting = fixed:lowest()
  for value = sitting - self.gap, sitting + self.gap do
    if not other:exclude(value) then return false end
  end
  return true
end

function Apart:propagate()
  local a, b = self.variables[1], self.variables[2]
  return self:push_away(a, b) and self:push_away(b, a)
end

local Before = setmetatable({}, Constraint)
Before.__index = Before
function Before.new(a, b) return setmetatable(Constraint.new({ a, b }), Before) end

function Before:propagate()
  local first, second = self.variables[1], self.variables[2]
  local earliest, latest = first:lowest(), second:highest()
  return first:keep(function(value) return value < latest end) and second:keep(function(value) return value > earliest end)
end

local Rooms = setmetatable({}, Constraint)
Rooms.__index = Rooms

function Rooms.new(exams, rooms)
  local self = Constraint.new(exams)
  self.rooms = rooms
  return setmetatable(self, Rooms)
end

function Rooms:propagate()
  local taken = {}
  for _, exam in ipairs(self.variables) do
    if exam:is_fixed() then
      local sitting = exam:lowest()
      taken[sitting] = (taken[sitting] or 0) + 1
      if taken[sitting] > self.rooms then return false end
    end
  end
  local function has_room(sitting) return taken[sitting] ~= self.rooms end
  for _, exam in ipairs(self.variables) do
    if not exam:is_fixed() and not exam:keep(has_room) then return false end
  end
  return true
end

local Solver = {}
Solver.__index = Solver

function Solver.new() return setmetatable({ variables = {}, pending = {}, trail = Trail.new(), choices = 0 }, Solver) end

function Solver:changed(variable, value)
  self.trail:record(variable, value)
  for _, constraint in ipairs(variable.constraints) do
    if not constraint.queued then
      constraint.queued = true
      self.pending[#self.pending + 1] = constraint
    end
  end
end

function Solver:propagate()
  local consistent = true
  while #self.pending > 0 do
    local constraint = table.remove(self.pending)
    constraint.queued = false
    consistent = consistent and constraint:propagate()
  end
  return consistent
end

function Solver:tightest()
  local best
  for _, variable in ipairs(self.variables) do
    if not variable:is_fixed() and (not best or variable.count < best.count) then best = variable end
  end
  return best
end

function Solver:solve(budget)
  local variable = self:tightest()
  if not variable then return true end
  for choice in variable:values() do
    if self.choices >= budget then break end
    self.choices = self.choices + 1
    local mark = self.trail.size
    variable:keep(function(value) return value == choice end)
    if self:propagate() and self:solve(budget) then return true end
    self.trail:rewind(mark)
  end
  return false
end

local seed = 1066
local function random(limit)
  seed = seed * 48271 % 2147483647
  return seed % limit + 1
end

local TERMS, EXAMS, SITTINGS = 50, 40, 9
for term = 1, TERMS do
  local solver = Solver.new()
  local exams = solver.variables
  for index = 1, EXAMS do exams[index] = Variable.new(solver, SITTINGS) end
  for a = 1, EXAMS do
    for b = a + 1, EXAMS do
      local draw = random(100)
      if draw == 1 then
        Before.new(exams[a], exams[b])
      elseif draw <= 30 then
        Apart.new(exams[a], exams[b], draw <= 10 and 1 or 0)
      end
    end
  end
  Rooms.new(exams, 5)
  local sittings = {}
  if solver:solve(1000) then
    for index, exam in ipairs(exams) do sittings[index] = exam:lowest() end
  end
  print(term, solver.choices, #sittings > 0 and table.concat(sittings) or "no timetable")
end
