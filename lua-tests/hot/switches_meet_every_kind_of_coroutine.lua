-- One hot resume meets coroutines that yield, end and fail in every way, and that change its thread.
local yield, resume, main = coroutine.yield, coroutine.resume, coroutine.running()
local function deep(n, f) if n == 0 then return f() end return (deep(n - 1, f)) end
local function pass(...) return yield(...) end
local twists = {
  { "nothing", function(n) yield(n) end },
  { "no value", function() yield() end },
  { "many values", function(n) yield(n, 1, 2, 3, 4, 5, 6, 7, 8, 9) end },
  { "takes three", function(n) local a, b, c = yield(n) assert(a and not b and not c) end },
  { "takes all", function(n) assert(select("#", pass(n)) == 1) end },
  { "in pcall", function(n) assert(pcall(function() yield(n) end)) end },
  { "pcall of yield", function(n) assert(pcall(yield, n)) end },
  { "in a metamethod", function(n) return setmetatable({}, { __index = function(_, k) return yield(k) end })[n] end },
  { "in an iterator", function(n) for _ in function(_, i) if not i then return yield(n) end end do end end },
  { "closing", function(n) local _ <close> = setmetatable({}, { __close = function() end }) yield(n) end },
  { "captured", function(n) local function get() return n end n = n + 1 yield(get()) n = 0 assert(get() == 0) end },
  { "deep", function(n) deep(300, function() yield(n) end) end },
  { "collects", function(n) collectgarbage() yield(n) end },
  { "nested", function(n) yield(coroutine.wrap(function() yield(n) end)()) end },
  { "hooked", function(n) debug.sethook(function() end, "l") yield(n) debug.sethook() end },
  { "hooks its resumer", function(n) debug.sethook(main, function() end, "", 100) yield(n) debug.sethook(main) end },
  { "sets its resumer's local", function(n) assert(debug.setlocal(main, 1, 2, 0) == "sum") yield(n) end },
  { "past a barrier", function() table.sort({ 1, 2 }, function() yield() end) end },
  { "fails", function() error("failed", 0) end },
  { "resumes itself", function() yield(select(2, resume(coroutine.running()))) end },
}

local function drive(thread)
  local sum, last = 0, nil
  for turn = 1, 3000 do
    local ok, value = resume(thread, turn)
    if ok and math.type(value) then sum = sum + value else last = value end
  end
  return sum, last, coroutine.status(thread)
end

for _, twist in ipairs(twists) do
  print(twist[1], drive(coroutine.create(function()
    for n = 1, 2900 do
      if n > 2000 and n % 100 == 0 then twist[2](n) else yield(n) end
    end
    return "done"
  end)))
end
