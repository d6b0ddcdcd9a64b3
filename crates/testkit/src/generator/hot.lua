-- The globals of the programs of `hot.rs`. This continues `driver.lua`.

local LAST_TURN = 40
local MAX_ATTEMPTS = 8
local MAX_HOOK_EVENTS = 10

--- A value for each turn: the `usual` ones in rotation, but the `odd` ones for `span` turns from `start`.
function library.feed(start, span, usual, odd)
  local values = {}
  for turn = 0, LAST_TURN do
    local source = turn >= start and turn < start + span and odd or usual
    values[turn] = source[turn % math.max(#source, 1) + 1]
  end
  return values
end

--- Calls `loop` again after each error, since it goes on from the next turn. Then logs the notes.
function library.heat(loop, notes, ...)
  local function finish(co, ...)
    local ok, value = coroutine.resume(co, ...)
    while coroutine.status(co) == "suspended" do ok, value = coroutine.resume(co, value) end
    return ok, value
  end
  for _ = 1, MAX_ATTEMPTS do
    local ok, value
    if coroutine.isyieldable() then ok, value = finish(coroutine.create(loop), ...) else ok, value = pcall(loop, ...) end
    debug.sethook()
    log(ok, value)
    if ok then break end
  end
  local row = {}
  for index = 1, notes.count do
    local value = notes[index]
    row[#row + 1] = type(value) == "table" and "{" .. library.contents(value) .. "}" or show(value)
    if #row == 10 or index == notes.count then
      io.write(" ", table.concat(row, " "), "\n")
      row = {}
    end
  end
end

--- Visits the program's frames, innermost first. `level` is right for a call that `visit` makes.
local function each_frame(visit)
  for level = 2, 8 do
    local frame = debug.getinfo(level, "Slt")
    if not frame then break end
    if frame.source == "=program" then visit(level + 1, frame) end
  end
end

--- Logs the position and the generated locals of each frame.
function library.inspect()
  each_frame(function(level, frame)
    local row = { frame.currentline, tostring(frame.istailcall) }
    for index = 1, math.huge do
      local name, value = debug.getlocal(level, index)
      if not name then break end
      if name:find("^%l+%d+$") then
        row[#row + 1] = name .. "=" .. (type(value) == "table" and library.contents(value) or show(value))
      end
    end
    log(table.concat(row, " "))
  end)
end

--- Assigns to the locals of one kind, in every frame.
function library.set_locals(kind, value)
  each_frame(function(level)
    for index = 1, math.huge do
      local name = debug.getlocal(level, index)
      if not name then break end
      if name:match("^(%l+)%d+$") == kind then debug.setlocal(level, index, value) end
    end
  end)
end

--- The index of the upvalue of one kind whose name sorts first, since compilers order them as they like.
local function find_upvalue(f, kind)
  local best, best_name
  for index = 1, debug.getinfo(f, "u").nups do
    local name = debug.getupvalue(f, index)
    if name:match("^(%l+)%d+$") == kind and (not best or name < best_name) then best, best_name = index, name end
  end
  return best
end

function library.set_upvalue(f, kind, value)
  local index = find_upvalue(f, kind)
  if index then debug.setupvalue(f, index, value) end
end

function library.join_upvalues(f, other, kind)
  local index, other_index = find_upvalue(f, kind), find_upvalue(other, kind)
  if index and other_index then debug.upvaluejoin(f, index, other, other_index) end
end

--- Logs the next few calls and returns of the program's functions.
function library.hook_calls()
  local events = 0
  debug.sethook(function(event)
    local frame = debug.getinfo(2, "S")
    if frame.source ~= "=program" then return end
    log(event, frame.linedefined)
    events = events + 1
    if events == MAX_HOOK_EVENTS then debug.sethook() end
  end, "cr")
end

--- Gives numbers and nil a metatable, until the returned value is closed.
function library.type_metatables()
  local function set(metatable)
    debug.setmetatable(0, metatable)
    debug.setmetatable(nil, metatable)
  end
  return setmetatable({ set = set }, { __close = function() set(nil) end })
end

