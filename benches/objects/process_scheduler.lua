-- Runs one workload of processes under four scheduling policies, tick by tick, and compares their waiting times.
-- A subclass starts as a copy of its parent's methods.

local function class(parent)
  local methods = {}
  for name, method in pairs(parent or {}) do methods[name] = method end
  methods.__index = methods
  function methods.new(...)
    local self = setmetatable({}, methods)
    self:init(...)
    return self
  end
  return methods
end

local function random_source(seed)
  return function(low, high)
    seed = seed * 48271 % 2147483647
    return low + seed % (high - low + 1)
  end
end

local List = class()

function List:init()
  local ends = {}
  ends.next, ends.previous = ends, ends
  self.ends, self.length = ends, 0
end

function List:is_empty() return self.length == 0 end
function List:append(value) self:insert_before(self.ends, value) end

function List:insert_before(node, value)
  local added = { value = value, previous = node.previous, next = node }
  node.previous.next, node.previous = added, added
  self.length = self.length + 1
end

function List:unlink(node)
  node.previous.next, node.next.previous = node.next, node.previous
  self.length = self.length - 1
  return node.value
end

function List:shift()
  if not self:is_empty() then return self:unlink(self.ends.next) end
end

function List:nodes()
  local node = self.ends
  return function()
    node = node.next
    if node ~= self.ends then return node, node.value end
  end
end

local Process = class()

function Process:init(random, now)
  self.random, self.state, self.since = random, "ready", now
  self.bursts, self.level, self.waited = random(2, 9), 1, 0
  self.remaining = self:next_burst()
end

function Process:next_burst() return self.random(6, 24) end
function Process:tickets() return 2 end

function Process:enter(state, now)
  if self.state == "ready" then self.waited = self.waited + now - self.since end
  self.state, self.since = state, now
end

function Process:work()
  self.remaining = self.remaining - 1
  if self.remaining > 0 then return "running" end
  self.bursts, self.remaining = self.bursts - 1, self:next_burst()
  return self.bursts == 0 and "done" or "blocked"
end

local Editor = class(Process)
function Editor:next_burst() return self.random(1, 3) end
function Editor:tickets() return 8 end

local Batch = class(Process)
function Batch:next_burst() return 2 * Process.next_burst(self) end
function Batch:tickets() return 1 end

local RoundRobin = class()
RoundRobin.name = "round robin"
function RoundRobin:init() self.ready = List.new() end
function RoundRobin:admit(process) self.ready:append(process) end
function RoundRobin:preempt(process) self:admit(process) end
function RoundRobin:pick() return self.ready:shift() end
function RoundRobin:quantum() return 4 end

local ShortestFirst = class(RoundRobin)
ShortestFirst.name = "shortest first"

function ShortestFirst:admit(process)
  for node, other in self.ready:nodes() do
    if process.remaining < other.remaining then return self.ready:insert_before(node, process) end
  end
  self.ready:append(process)
end

local Lottery = class(RoundRobin)
Lottery.name = "lottery"

function Lottery:init()
  RoundRobin.init(self)
  self.random = random_source(5)
end

function Lottery:pick()
  local total = 0
  for _, process in self.ready:nodes() do total = total + process:tickets() end
  if total == 0 then return nil end
  local draw = self.random(1, total)
  for node, process in self.ready:nodes() do
    draw = draw - process:tickets()
    if draw <= 0 then return self.ready:unlink(node) end
  end
end

local Feedback = class(RoundRobin)
Feedback.name = "feedback"
function Feedback:init() self.levels = { List.new(), List.new(), List.new(), List.new() } end
function Feedback:admit(process) self.levels[process.level]:append(process) end
function Feedback:quantum(process) return 2 * process.level end

function Feedback:preempt(process)
  process.level = math.min(process.level + 1, #self.levels)
  self:admit(process)
end

function Feedback:pick()
  for _, level in ipairs(self.levels) do
    if not level:is_empty() then return level:shift() end
  end
end

local Machine = class()
local KINDS = { Process, Editor, Editor, Batch }

function Machine:init(policy, cores)
  self.policy, self.random, self.sleepers, self.cores = policy, random_source(404), List.new(), {}
  self.now, self.finished, self.waited, self.switches = 0, 0, 0, 0
  for index = 1, cores do self.cores[index] = { slice = 0 } end
end

function Machine:wake_sleepers()
  for node, process in self.sleepers:nodes() do
    if process.wake_at <= self.now then
      self.sleepers:unlink(node):enter("ready", self.now)
      self.policy:admit(process)
    end
  end
end

function Machine:run(core)
  if not core.process then
    core.process = self.policy:pick()
    if not core.process then return end
    core.process:enter("running", self.now)
    core.slice, self.switches = self.policy:quantum(core.process), self.switches + 1
  end
  local process = core.process
  local state = process:work()
  core.slice = core.slice - 1
  if state == "done" then
    self.finished, self.waited = self.finished + 1, self.waited + process.waited
  elseif state == "blocked" then
    process:enter(state, self.now)
    process.wake_at = self.now + self.random(5, 40)
    self.sleepers:append(process)
  elseif core.slice == 0 then
    process:enter("ready", self.now)
    self.policy:preempt(process)
  else
    return
  end
  core.process = nil
end

function Machine:tick()
  self.now = self.now + 1
  if self.random(1, 19) == 1 then self.policy:admit(KINDS[self.random(1, #KINDS)].new(self.random, self.now)) end
  self:wake_sleepers()
  for _, core in ipairs(self.cores) do self:run(core) end
end

local TICKS = 50000
for _, Policy in ipairs({ RoundRobin, ShortestFirst, Lottery, Feedback }) do
  local machine = Machine.new(Policy.new(), 4)
  for _ = 1, TICKS do machine:tick() end
  local wait = machine.waited / machine.finished
  print(string.format("%-15s %d finished, %d switches, mean wait %.3f", Policy.name, machine.finished, machine.switches, wait))
end
