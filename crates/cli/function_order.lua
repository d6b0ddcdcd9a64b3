-- Prints function_order.txt: the functions of the command that some scripts run, commonest first.
-- It needs valgrind and binutils, and a release build.
--
--     ciranda function_order.lua COMMAND SCRIPT... > function_order.txt

local SECONDS_PER_RUN = { off = 6, on = 3 }
local FEW_COPIES = 10
local command, scripts = assert(arg[1], "usage: function_order.lua COMMAND SCRIPT..."), { table.unpack(arg, 2) }

local function quoted(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

--- A pattern for the section of `symbol`, without the hashes that differ between builds.
local function pattern_for(symbol)
  return (symbol:gsub("17h%x+E.*", "17h*"):gsub("Cs%w-_", "Cs*_"):gsub("%.%d+$", "*"))
end

local own, copies = {}, {}
for line in assert(io.popen("nm --defined-only " .. quoted(command))):lines() do
  local symbol = line:match("%S+$")
  own[symbol] = true
  copies[pattern_for(symbol)] = (copies[pattern_for(symbol)] or 0) + 1
end

--- The patterns of the functions that `script` runs in its first moments.
local function functions_run(script, jit)
  local output, found = os.tmpname(), {}
  local tracer = "valgrind --tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file=" .. quoted(output)
  os.execute(("timeout %d %s %s --jit %s %s >/dev/null 2>&1"):format(SECONDS_PER_RUN[jit], tracer, quoted(command), jit, quoted(script)))
  for line in io.lines(output) do
    local symbol = line:match("^fn=([^']+)")
    if own[symbol] then found[pattern_for(symbol)] = true end
  end
  os.remove(output)
  return found
end

local listed = {}

--- Prints the functions that `group` runs and that are not listed yet.
local function list(group, jit)
  local users, patterns = {}, {}
  for number, script in ipairs(group) do
    for pattern in pairs(functions_run(script, jit)) do
      if not listed[pattern] then
        if not users[pattern] then patterns[#patterns + 1] = pattern end
        users[pattern] = (users[pattern] or "") .. string.char(number)
      end
    end
  end
  -- Functions that the same scripts run stay together. Of a generic one, most copies never run.
  local function rank(pattern)
    return string.char(#group - #users[pattern], copies[pattern] > FEW_COPIES and 1 or 0) .. users[pattern] .. pattern
  end
  table.sort(patterns, function(a, b) return rank(a) < rank(b) end)
  for _, pattern in ipairs(patterns) do
    listed[pattern] = true
    print(pattern)
  end
end

list({ "/dev/null" }, "on")
list(scripts, "off")
list(scripts, "on")
