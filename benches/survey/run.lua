-- Times every library function beside another Lua, and prints the slowest first.
--
--     ciranda benches/survey/run.lua REFERENCE [PATTERN]
--
-- PATTERN picks cases by name. The exit status is 1 if any case is slower than on REFERENCE.

local ROUNDS = 3
local LEAST_SECONDS = 0.01
local FILES = { "base", "string", "table", "system" }

local folder = arg[0]:match("^(.*[/\\])") or ""

--- Calls `visit(name, prepare)` for each case. `prepare()` returns the function to time.
local function each_case(pattern, visit)
  for _, file in ipairs(FILES) do
    assert(loadfile(folder .. file .. ".lua"))(function(name, prepare)
      if name:find(pattern) then visit(name, prepare) end
    end)
  end
end

--- The processor time of one call of `action`, which gets the number of the call.
local function seconds_per_call(action)
  local calls, done = 1, 0
  while true do
    local start = os.clock()
    for i = done + 1, done + calls do action(i) end
    local seconds = os.clock() - start
    if seconds >= LEAST_SECONDS then return seconds / calls end
    done, calls = done + calls, seconds < LEAST_SECONDS / 8 and calls * 8 or calls * 2
  end
end

if arg[1] == "--measure" then
  return each_case(arg[2], function(name, prepare)
    local action = prepare()
    collectgarbage()
    print(name, seconds_per_call(action))
  end)
end

local reference, pattern = assert(arg[1], "usage: run.lua REFERENCE [PATTERN]"), arg[2] or ""

local function quoted(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

--- Runs the cases on `interpreter`, and keeps the least time of each in `least`.
local function measure(interpreter, least)
  local child = assert(io.popen(("%s %s --measure %s"):format(quoted(interpreter), quoted(arg[0]), quoted(pattern))))
  for line in child:lines() do
    local name, seconds = line:match("^(.*)\t(.*)$")
    least[name] = math.min(least[name] or math.huge, tonumber(seconds))
  end
  assert(child:close())
end

local theirs, ours = {}, {}
for _ = 1, ROUNDS do
  measure(reference, theirs)
  measure(arg[-1], ours)
end

local names, log_sum, slower = {}, 0, 0
for name in pairs(ours) do names[#names + 1] = name end
local function speed(name) return theirs[name] / ours[name] end
table.sort(names, function(a, b) return speed(a) < speed(b) end)

print("| Case | Reference, ns | This Lua, ns | Speed |\n|---|--:|--:|--:|")
for _, name in ipairs(names) do
  print(("| %s | %.0f | %.0f | %.2fx |"):format(name, theirs[name] * 1e9, ours[name] * 1e9, speed(name)))
  log_sum, slower = log_sum + math.log(speed(name)), slower + (speed(name) < 1 and 1 or 0)
end
print(("\n%d cases, mean %.2fx, %d slower than the reference"):format(#names, math.exp(log_sum / #names), slower))
os.exit(slower == 0)
