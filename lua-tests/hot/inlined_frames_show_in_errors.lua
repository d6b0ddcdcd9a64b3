-- An error deep in small functions names the same lines, levels and tail calls as it would when cold.
local LAST = 2000
local function frames(problem)
  local found = { tostring(problem) }
  for level = 2, 20 do
    local frame = debug.getinfo(level, "Slt")
    if not frame or frame.what == "main" then break end
    found[#found + 1] = frame.what == "C" and "C" or frame.currentline .. (frame.istailcall and " by tail call" or "")
  end
  return table.concat(found, ", ")
end

local function leaf(value) return value + 1 end
local function by_tail(value) return leaf(value) end
local function with_varargs(...) return (by_tail(select(2, ...))) end
local function tail_to_varargs(value) return with_varargs(0, value, 0) end
local function checked(value)
  if type(value) ~= "number" then error("not a number", 2) end
  return value
end
local Proxy = {
  __index = function(_, key) return leaf(key) end,
  __newindex = function(_, _, value) leaf(value) end,
  __add = function(_, value) return (leaf(value)) end,
  __lt = function(_, value) return leaf(value) > 0 end,
  __concat = function(_, value) return tail_to_varargs(value) end,
  __call = function(_, value) return by_tail(value) end,
}
local proxy = setmetatable({}, Proxy)
local function step(value, done) if not done then return leaf(value) end end

local function try(name, body)
  local inputs = {}
  for turn = 1, LAST do inputs[turn] = turn end
  inputs[LAST] = true
  local loop = load("local body, inputs = ... for _, value in ipairs(inputs) do body(value) end")
  print(name, select(2, xpcall(loop, frames, body, inputs)))
end
try("plain", function(value) return (leaf(value)) end)
try("tail", function(value) return by_tail(value) end)
try("varargs", function(value) return 1 + tail_to_varargs(value) end)
try("level 2", function(value)
  local same = checked(value)
  return same
end)
try("__index", function(value) return proxy[value] end)
try("__newindex", function(value) proxy.key = value end)
try("__add", function(value) return proxy + value end)
try("__lt", function(value) if proxy < value then return 1 end end)
try("__concat", function(value) return proxy .. value end)
try("__call", function(value) return (proxy(value)) end)
try("iterator", function(value) for _ in step, value do end end)
try("builtin", function(value) return math.floor(value) end)
try("rethrown", function(value)
  local ok, result = pcall(tail_to_varargs, value)
  assert(ok, result)
end)
