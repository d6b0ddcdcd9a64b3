-- A discrete-event simulation: jobs pass through stations, each with a queue and a few machines.

local Agenda = {}
Agenda.__index = Agenda

local function earlier(a, b) return a.time < b.time or (a.time == b.time and a.order < b.order) end

function Agenda.new() return setmetatable({ size = 0, issued = 0, now = 0 }, Agenda) end

function Agenda:after(delay, target, action, job)
  self.issued, self.size = self.issued + 1, self.size + 1
  local event = { time = self.now + delay, order = self.issued, target = target, action = action, job = job }
  local at = self.size
  while at > 1 do
    local parent = math.floor(at / 2)
    if not earlier(event, self[parent]) then break end
    self[at], at = self[parent], parent
  end
  self[at] = event
end

function Agenda:take()
  local first, last = self[1], self[self.size]
  self[self.size], self.size = nil, self.size - 1
  local at = 1
  while 2 * at <= self.size do
    local child = 2 * at
    if child < self.size and earlier(self[child + 1], self[child]) then child = child + 1 end
    if not earlier(self[child], last) then break end
    self[at], at = self[child], child
  end
  if self.size > 0 then self[at] = last end
  self.now = first.time
  return first
end

local seed = 2024
local function random(n)
  seed = seed * 16807 % 2147483647
  return seed % n + 1
end

local agenda, stations = Agenda.new(), {}
local finished, waited = 0, 0

local Station = {}
Station.__index = Station

function Station.new(machines, pace) return setmetatable({ idle = machines, pace = pace, served = 0 }, Station) end

function Station:start(job)
  waited = waited + agenda.now - job.queued
  agenda:after(random(self.pace), self, "finish", job)
end

function Station:arrive(job)
  job.queued = agenda.now
  if self.idle > 0 then
    self.idle = self.idle - 1
    self:start(job)
  elseif not self.head then
    self.head, self.tail = job, job
  elseif job.urgent then
    job.next, self.head = self.head, job
  else
    self.tail.next, self.tail = job, job
  end
end

function Station:finish(job)
  self.served = self.served + 1
  local waiting = self.head
  if waiting then
    self.head, waiting.next = waiting.next, nil
    self:start(waiting)
  else
    self.idle = self.idle + 1
  end
  local onward = table.remove(job.route)
  if onward then agenda:after(2, onward, "arrive", job) else finished = finished + 1 end
end

local source = { left = 22000 }

function source:release()
  local job = { route = {}, urgent = random(10) == 1 }
  for i = 1, 2 + random(6) do job.route[i] = stations[random(#stations)] end
  stations[random(#stations)]:arrive(job)
  self.left = self.left - 1
  if self.left > 0 then agenda:after(random(5), self, "release") end
end

for i = 1, 16 do stations[i] = Station.new(2 + i % 3, 24 + i % 3 * 12) end
source:release()
while agenda.size > 0 do
  local event = agenda:take()
  event.target[event.action](event.target, event.job)
end
print(string.format("%d %d %d %d", finished, agenda.now, waited, stations[1].served))
