-- What `getinfo` says of functions and of active calls.
local function sample(a, b, ...)
  local sum = a + b

  return print, sum
end
for _, f in ipairs { sample, print, load("return 1", "=chunk") } do
  local i = debug.getinfo(f)
  print(i.what, i.source, i.short_src, i.linedefined, i.lastlinedefined, i.currentline, i.nups, i.nparams, i.isvararg, i.func == f, i.name)
end
local lines = {}
for line in pairs(debug.getinfo(sample, "L").activelines) do lines[#lines + 1] = line end
table.sort(lines)
print(table.concat(lines, " "))

local function who() local i = debug.getinfo(1, "nt") print(i.namewhat, i.name, i.istailcall) end
global = who
local t = setmetatable({ field = who }, { __index = who, __add = who, __lt = who, __close = who })
who() global() t.field() t:field() pcall(who)
local _ = t.absent, t + 1, t < t
for _ in who do end
do local _ <close> = t end
;(function() who() return who() end)()
print(debug.getinfo(0, "n").name, debug.getinfo(100), pcall(debug.getinfo, 1, "X"))
