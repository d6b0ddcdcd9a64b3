-- Measures tasks in each command that is named, side by side, and prints a Markdown table.
-- Usage: ciranda benches/runtime/tasks.lua COMMAND...    (Linux only, for the peak memory)

local process = require "ciranda.process"

local ROUNDS, SLEEPERS = 5, 1000000
local folder = arg[0]:match "^(.*/)" or ""
local commands = { ... }
assert(#commands > 0, "name at least one command")

---@type { labels: string[], arguments: string[] }[]
local MEASURES = {
  {
    labels = { "`task.yield`, ns", "A message on a channel of capacity 0, ns", "Spawn and await, ns" },
    arguments = { folder .. "switches.lua" },
  },
  {
    labels = { "A sleeping task, bytes", "A sleeping task, ns" },
    arguments = { "--virtual-time", folder .. "sleepers.lua", tostring(SLEEPERS) },
  },
  { labels = { "One of 1,000 worker jobs that wait, µs" }, arguments = { folder .. "waiting_jobs.lua", "1000" } },
  { labels = { "One of 10,000, µs" }, arguments = { folder .. "waiting_jobs.lua", "10000" } },
}

--- The `count` numbers that one run prints.
local function run(command, arguments, count)
  local child <close> = assert(process.spawn { command, table.unpack(arguments) })
  local figures = { child.stdout:read(table.unpack({ "n", "n", "n" }, 1, count)) }
  assert(child:wait() and #figures == count, "the run failed")
  return figures
end

print("| | " .. table.concat(commands, " | ") .. " | First / last |")
print("|---|" .. ("--:|"):rep(#commands + 1))
for _, measure in ipairs(MEASURES) do
  local best = {}
  for row in ipairs(measure.labels) do best[row] = {} end
  for _ = 1, ROUNDS do
    for column, command in ipairs(commands) do
      for row, figure in ipairs(run(command, measure.arguments, #best)) do
        best[row][column] = math.min(best[row][column] or math.huge, figure)
      end
    end
  end
  for row, figures in ipairs(best) do
    local cells = ("%.0f | "):rep(#figures):format(table.unpack(figures))
    print(("| %s | %s%.2fx |"):format(measure.labels[row], cells, figures[1] / figures[#figures]))
  end
end
