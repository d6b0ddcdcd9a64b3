-- module: a round-robin scheduler in three calls: `spawn`, `yield` and `run`.

local scheduler = { yield = coroutine.yield }
local ready = {}

--- Adds a coroutine that will call `f(name)`.
function scheduler.spawn(name, f)
  ready[#ready + 1] = { name = name, thread = coroutine.create(function() f(name) end) }
end

--- Gives each coroutine a turn until all have finished. One that fails is reported and dropped.
function scheduler.run()
  while #ready > 0 do
    local job = table.remove(ready, 1)
    local ok, message = coroutine.resume(job.thread)
    if not ok then
      print(job.name .. " failed: " .. message)
    elseif coroutine.status(job.thread) == "suspended" then
      ready[#ready + 1] = job
    end
  end
end

return scheduler
