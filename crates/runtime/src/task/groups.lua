-- The functions of `ciranda.task` that wait for several tasks.
--
-- They are in Lua for the sake of `<close>`: however one of them is left, its group cancels the
-- members that still run and waits for them.

local task, private = ...
local setmetatable, next = setmetatable, next
local spawn, select, channel = task.spawn, task.select, task.channel
local watch, retire, refuse, kind_of = private.watch, private.retire, private.refuse, private.kind_of
local can_wait, need_to_wait = private.can_wait, private.need_to_wait

local UNBOUNDED = 1 / 0

local Group = {}
Group.__index = Group

local function new_group()
  need_to_wait()
  return setmetatable({ members = {}, size = 0, ended = channel(UNBOUNDED) }, Group)
end

-- Adds a task, or spawns a function.
function Group:add(member, ...)
  if kind_of(member) == "function" then member = spawn(member, ...) end
  if not self.members[member] then
    self.members[member] = true
    watch(member, self.ended, self.size + 1, self.rivals)
    self.size = self.size + 1
  end
  return member
end

-- Takes out the next member to end.
function Group:take()
  local member = self.ended:recv()
  self.members[member] = nil
  self.size = self.size - 1
  return member
end

function Group:__close()
  self.closed = true
  for member in next, self.members do retire(member) end
  while self.size > 0 and can_wait() do self:take() end
end

local function check(name, position, value, expected, alternative)
  local kind = kind_of(value)
  if kind ~= expected and kind ~= alternative then
    refuse(name, position, expected .. (alternative and " or " .. alternative or "") .. " expected, got " .. kind)
  end
end

local function check_members(name, list)
  check(name, 1, list, "table")
  for i = 1, #list do
    local kind = kind_of(list[i])
    if kind ~= "function" and kind ~= "task" then
      refuse(name, 1, "item " .. i .. ": function or task expected, got " .. kind)
    end
  end
  -- One that is not in the list proper would never be waited for.
  local count, seen = #list, 0
  for _, value in next, list do
    local kind = kind_of(value)
    if kind == "function" or kind == "task" then seen = seen + 1 end
    if seen > count then refuse(name, 1, "list expected, got a " .. kind .. " under another key") end
  end
end

function task.all(list)
  check_members("all", list)
  local group <close> = new_group()
  local results, count = {}, #list
  for i = 1, count do results[i] = group:add(list[i]) end
  while group.size > 0 do group:take():await() end
  for i = 1, count do results[i] = results[i]:await() end
  return results
end

function task.race(list)
  check_members("race", list)
  if #list == 0 then refuse("race", 1, "the list is empty") end
  local group <close> = new_group()
  group.rivals = {}
  for i = 1, #list do group.rivals[i] = group:add(list[i]) end
  return group:take():await()
end

function task.timeout(seconds, f, ...)
  check("timeout", 1, seconds, "number")
  if seconds ~= seconds then refuse("timeout", 1, "not a number") end
  check("timeout", 2, f, "function", "task")
  local member, in_time
  do
    local group <close> = new_group()
    member = group:add(f, ...)
    in_time = select { group.ended, timeout = seconds }
    if in_time then group.size = 0 end
  end
  -- A result that arrived together with the deadline is not thrown away.
  if not in_time and member:status() == "cancelled" then return nil, "timeout" end
  return member:await()
end

function task.scope(body, ...)
  check("scope", 1, body, "function")
  local group <close> = new_group()
  local scope = {}
  function scope:spawn(f, ...)
    check("spawn", 1, f, "function")
    if group.closed then refuse("spawn", 1, "the scope has ended") end
    return group:add(f, ...)
  end
  local first = group:add(body, scope, ...)
  while group.size > 0 do
    local member = group:take()
    if member:status() == "failed" then member:await() end
  end
  return first:await()
end

return task
