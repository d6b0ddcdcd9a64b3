-- Plays a schedule, and returns its log. It checks that:
--  * each channel hands out exactly the values sent on it, in order;
--  * no task stays blocked on a channel that could serve it;
--  * a cancelled task does nothing more, and each that began is closed once.

local schedule = ...

local channels, sent, closed, waiting = {}, {}, {}, {}
for i, capacity in ipairs(schedule.capacities) do channels[i], sent[i] = task.channel(capacity), {} end
local log, tasks, cancelled, open, serial = {}, {}, {}, 0, 0

local function fresh()
  serial = serial + 1
  return serial
end

local function check_received(index, value)
  if value == nil then return assert(closed[index] and #sent[index] == 0, "a false end") end
  assert(value == table.remove(sent[index], 1), "a value out of order")
end

-- Runs `f` while marked as blocked on a channel.
local function blocked(side, index, f, ...)
  local mark = { side = side, index = index }
  waiting[mark] = true
  local _ <close> = setmetatable(mark, { __close = function() waiting[mark] = nil end })
  return f(...)
end

local operations = {}

function operations.send(op)
  local channel, value = channels[op.channel], fresh()
  if blocked("send", op.channel, pcall, channel.send, channel, value) then
    table.insert(sent[op.channel], value)
  else
    assert(closed[op.channel], "a send failed")
  end
end

function operations.recv(op)
  local channel = channels[op.channel]
  check_received(op.channel, (blocked("recv", op.channel, channel.recv, channel)))
end

function operations.select(op)
  local other, value = op.channel % #channels + 1, fresh()
  local cases = { channels[op.channel], { channels[other], value }, timeout = op.seconds > 0 and op.seconds or nil }
  local ok, index, received = blocked("recv", op.channel, blocked, "send", other, pcall, task.select, cases)
  assert(ok or closed[other], index)
  if index == 1 then check_received(op.channel, received) end
  if index == 2 then table.insert(sent[other], value) end
end

function operations.recv_within(op) task.timeout(op.seconds, operations.recv, op) end
function operations.send_within(op) task.timeout(op.seconds, operations.send, op) end
function operations.yield() task.yield() end
function operations.sleep(op) task.sleep(op.seconds) end

function operations.close(op)
  closed[op.channel] = true
  channels[op.channel]:close()
end

function operations.cancel(op)
  cancelled[op.task] = tasks[op.task] ~= nil
  if tasks[op.task] then tasks[op.task]:cancel() end
end

function operations.await(op)
  local other = tasks[op.task]
  if not other then return end
  local ok, problem = pcall(other.await, other)
  assert(ok or problem:find("cancelled") or problem:find("await itself"), problem)
end

local function play(number)
  open = open + 1
  local _ <close> = setmetatable({}, { __close = function() open = open - 1 end })
  for _, op in ipairs(schedule.scripts[number]) do
    operations[op.name](op)
    assert(not cancelled[number], "a cancelled task went on")
    log[#log + 1] = string.format("%d %s at %d", number, op.name, task.now())
  end
end

function operations.spawn(op) tasks[op.task] = tasks[op.task] or task.spawn(play, op.task) end

for number = 1, #schedule.scripts // 2 + 1 do operations.spawn { task = number } end
task.sleep(1000)

local receivers = {}
for mark in pairs(waiting) do
  if mark.side == "recv" then receivers[mark.index] = true end
end
for mark in pairs(waiting) do
  local queued = #channels[mark.index]
  local is_full = queued >= schedule.capacities[mark.index] and not receivers[mark.index]
  assert(not closed[mark.index] and (mark.side == "recv" and queued == 0 or mark.side == "send" and is_full), "a lost wake")
end

for number in pairs(tasks) do operations.cancel { task = number } end
task.sleep(1000)
assert(open == 0 and next(waiting) == nil, "a task was not closed")
for index, channel in ipairs(channels) do
  assert(#channel == #sent[index], "a value was lost")
  while #channel > 0 do check_received(index, channel:recv()) end
end
return table.concat(log, "\n")
