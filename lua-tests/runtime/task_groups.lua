-- all, race, timeout and scope.
-- flags: --virtual-time

local task = require "ciranda.task"

local start
local function case(name, f, ...)
  start = task.now()
  local results = table.pack(pcall(f, ...))
  print(name, task.now() - start, table.unpack(results, 1, results.n))
end
local function after(seconds, f, ...)
  local arguments = table.pack(...)
  return function()
    local _ <close> = setmetatable({}, {
      __close = function(_, reason)
        if reason then print("  ended early", seconds, reason) end
      end,
    })
    task.sleep(seconds)
    return f(table.unpack(arguments, 1, arguments.n))
  end
end
local function give(...) return ... end

case("all", function()
  local twice = task.lazy(give, "c")
  return table.unpack(task.all { after(2, give, "a", "dropped"), task.spawn(after(1, give, "b")), twice, twice })
end)
case("all of none", function() return #task.all {} end)
case("all fails", task.all, { after(5, give), after(1, error, "first", 0), after(1, error, "second", 0) })
case("all have failed", function()
  local failed = { task.spawn(error, "first", 0), task.spawn(error, "second", 0) }
  task.yield()
  return task.all(failed)
end)
case("race", task.race, { after(3, give, "slow"), after(1, give, "quick", 2) })
case("race fails", task.race, { after(3, give), after(1, error, "lost", 0) })
case("in time", task.timeout, 2, after(1, give, "a", nil))
case("too late", task.timeout, 2, after(3, give))
case("timeout fails", task.timeout, 2, error, "oops", 0)
case("nested", task.timeout, 1, task.timeout, 5, task.all, { after(8, give), after(9, give) })

local escaped
case("scope", task.scope, function(scope, extra)
  escaped = scope
  scope:spawn(function()
    task.sleep(1)
    scope:spawn(task.sleep, 2)
  end)
  scope:spawn(task.sleep, 100):cancel()
  return "body", extra
end, "extra")
case("ended scope", escaped.spawn, escaped, give)
case("child fails", task.scope, function(scope)
  scope:spawn(after(1, error, "child", 0))
  scope:spawn(after(7, give))
  after(6, give)()
end)

case("bad item", function() task.all { give, 5 } end)
case("named item", function() task.all { give, second = give } end)
case("packed list", function() return #task.all(table.pack(os.time, os.time)) end)
case("empty race", function() task.race {} end)
case("bad seconds", function() task.timeout("x", give) end)
case("NaN seconds", function() task.timeout(0 / 0, give) end)
