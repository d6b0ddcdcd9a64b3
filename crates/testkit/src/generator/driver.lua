-- Runs generated programs, each with fresh globals. A line `run(seed, source)` follows for each.

local MAX_RESUMES = 40
--- A program may double a shown text in each turn of a loop.
local MAX_SHOWN_BYTES = 100000

--- A value as text, without an address or the sign of a NaN, and with every digit of a float.
local function show(value)
  local kind = math.type(value) or type(value)
  if kind == "float" then return value ~= value and "nan" or ("%.17g"):format(value) .. "f" end
  if kind == "table" or kind == "function" or kind == "thread" then return kind end
  return tostring(value):sub(1, MAX_SHOWN_BYTES)
end

local function log(...)
  local row = table.pack(...)
  for i = 1, row.n do row[i] = show(row[i]) end
  io.write(" ", table.concat(row, " "), "\n")
end

local library = { show = show, log = log }

--- A table's own entries, in sorted order.
function library.contents(t)
  local entries = {}
  for key, value in next, t do entries[#entries + 1] = show(key) .. "=" .. show(value) end
  table.sort(entries)
  return table.concat(entries, ",")
end

--- Yields where that is allowed, and elsewhere returns its arguments.
local function pause(...)
  if coroutine.isyieldable() then return coroutine.yield(...) end
  return ...
end
library.pause = pause

--- Runs `f` as a coroutine until it ends or has had its share of resumes, then closes it.
local function drive(f, ...)
  local co = coroutine.create(f)
  log(coroutine.resume(co, ...))
  for turn = 1, MAX_RESUMES do
    if coroutine.status(co) ~= "suspended" then break end
    log(coroutine.resume(co, turn))
  end
  log(coroutine.close(co))
end
library.drive = drive

local Closer = { __close = function(self, problem) log("close", self.label, problem) end }
function library.closer(label) return setmetatable({ label = label }, Closer) end

function library.upto(limit, at)
  if at < limit then return at + 1 end
end

--- Iterates `count` times over the other arguments in turn, so that one site sees several shapes.
function library.cycle(count, ...)
  local items = { ... }
  return function(_, at)
    if at < count then return at + 1, items[at % #items + 1] end
  end, nil, 0
end

--- Adds enough keys to turn a record into a map.
function library.fill(t, count)
  for i = 1, 2 * count do rawset(t, "k" .. i, i) end
end

local Base = { f = 6 }
Base.__index = Base
function Base:m(x) return (self.a or 1) + x end
function Base:n(x) pause("n") self.c = x return x, self.b end
library.Base = Base

function library.lookup(_, key) return Base[key] or (key == "b" and -2 or nil) end
function library.store(t, key, value) log("store", key, value) rawset(t, key, value) end

local function weight(value)
  if type(value) == "table" then return rawget(value, "a") or 1 end
  return math.type(value) and value or 0
end

local operators = {
  __lt = function(a, b) return weight(a) < weight(b) end,
  __le = function(a, b) pause("le") return weight(a) <= weight(b) end,
  __eq = function(a, b) return weight(a) == weight(b) end,
  __call = function(self, ...) return weight(self), ... end,
}
for code, event in ipairs { "add", "sub", "mul", "div", "mod", "idiv", "band", "bor", "bxor", "shl", "shr", "unm", "len", "concat" } do
  operators["__" .. event] = function(a, b)
    if code % 3 == 2 then pause(event) end
    return weight(a) * 2 + weight(b) + code
  end
end

function library.class(parent)
  local class = setmetatable({}, parent)
  class.__index = class
  for event, handler in pairs(operators) do rawset(class, event, handler) end
  return class
end

local function run(seed, source)
  io.write("seed ", seed, "\n")
  io.flush()
  collectgarbage() -- What a VM has learnt of the last program's names goes with them.
  local globals = setmetatable({}, { __index = _G })
  for name, value in pairs(library) do globals[name] = value end
  local program = assert(load(source, "=program", "t", globals))
  if seed % 2 == 0 then log(pcall(program)) else drive(program) end
end

