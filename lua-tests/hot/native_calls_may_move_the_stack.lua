-- A native function that hot code has always called cheaply shrinks or grows the stack under it.
local template = [[
local function deep(n) if n == 0 then return 0 end return 1 + deep(n - 1) end
local options, counts = { [false] = "isrunning", [true] = "collect" }, { [false] = 1, [true] = 5000 }
local depths, empty = { [false] = 0, [true] = 150 }, {}
local function descend(n) return n == 0 and 1 or select(2, pcall(descend, n - 1)) end
local function visit() return deep(counts[empty.now]) end
local function body(turn, now)
  local before = turn * 2
  local result = USE
  return before + result
end
local sum = 0
for turn = 1, 3000 do
  local now = turn % 1000 == 0
  empty.now = now
  if now then sum = sum + deep(DEPTH) end
  sum = sum + body(turn, now)
end
return sum
]]
for _, case in ipairs {
  { "collectgarbage(options[now]) and 1", 3000 },
  { "select('#', table.unpack(empty, 1, counts[now]))", 0 },
  { "select('#', string.byte(('x'):rep(counts[now]), 1, -1))", 0 },
  { "#string.gsub('x', '.', visit)", 0 },
  { "descend(depths[now])", 0 },
} do
  local source = template:gsub("USE", case[1]):gsub("DEPTH", case[2])
  print(case[1], load(source)(), coroutine.wrap(load(source))())
end
