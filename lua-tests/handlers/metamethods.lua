-- The handlers that call a metamethod, or start a loop over floats, agree with the reference once
-- their sites are hot, and when the values then change.

local function show(name, body, ...)
  local lines = {}
  for _, value in ipairs { ... } do
    local results
    for _ = 1, 8 do results = table.pack(pcall(body, value)) end
    for i = 1, results.n do results[i] = type(results[i]) == "table" and "table" or tostring(results[i]) end
    lines[#lines + 1] = table.concat(results, " ", 2, results.n)
  end
  print(name, table.concat(lines, " | "))
end

local function with(metatable, table) return setmetatable(table or {}, metatable) end
local function count(...) return select("#", ...), select(2, ...) end

show("call", function(f) return count(f(1, nil, 3)) end,
  with { __call = function(_, a, b, c, d) return a, b, c, d end }, with { __call = count },
  with { __call = with { __call = count } }, with { __call = rawequal }, count, with {}, with { __call = count })
show("open call", function(f) return (f(table.unpack({}, 1, 300))) end, with { __call = count })

local function says(...) local answer = table.pack(...) return function() return table.unpack(answer, 1, answer.n) end end
local function ordered(f) return with { __lt = f, __le = f, __eq = f } end
show("compare", function(a)
  local turns = 0
  repeat turns = turns + 1 until a < 1 or turns == 3
  return a < 1, 1 <= a, not (a > 1), a == {}, {} ~= a, turns
end, ordered(says(0)), ordered(says()), ordered(says(nil, true)), ordered(rawequal), with { __lt = says(false) }, {}, 2)

local long = ("x"):rep(50)
show("long strings", function(a) return a < long, a <= long, a == long, #(a .. "y"), #(a .. "") end,
  ("x"):rep(50), ("x"):rep(49) .. "a", ("x"):rep(1000), "y")
local counts = {}
show("long keys", function(key) counts[key .. ""] = (counts[key] or 0) + 1 return counts[key] end,
  long, ("x"):rep(50), ("x"):rep(1 << 20))

local function types(a, b) return type(a) .. "," .. type(b) end
show("concat", function(a) return a .. 1, "s" .. a, 1 .. a .. 2, -a end,
  with { __concat = types, __unm = types }, with { __concat = says "x", __unm = says() }, 3, {})

local store = { "one" }
show("chains", function(t) t[2], t.name = "two", "x" return t[1], t[2], t[3], t.name, rawget(t, 2) end,
  with { __index = store, __newindex = store },
  with { __index = with { __index = types }, __newindex = with { __newindex = says() } },
  with { __index = 5, __newindex = 5 }, with({ __newindex = error }, { 1, 2, name = 3 }))

local log
local function closer(name) return with { __close = function(_, cause, extra) log = log .. name .. tostring(cause or extra) end } end
show("close", function(last)
  log = ""
  local function open(...)
    local first <close>, captured = closer "a", 1
    do local inner <close> = closer "b"; captured = function() return inner end end
    local second <close> = last
    return ...
  end
  local function fixed() local only <close> = last; return log, 2 end
  return select("#", open(table.unpack({}, 1, 40))), open(), (open(7, 8)), fixed()
end, closer "c", false, with { __close = count }, with { __close = rawequal }, with { __close = function() error("no", 0) end }, {})

show("loops", function(bounds)
  local seen = {}
  for i = bounds[1], bounds[2], bounds[3] do
    seen[#seen + 1] = i
    if #seen == 3 then break end
  end
  return table.concat(seen, ",")
end, { 1, 2.5, 1 }, { 1, 0.5, 1 }, { 0.5, 2, 1 }, { 2, 0, -0.5 }, { 1, math.huge, 1 }, { 1, -math.huge, -1 }, { 1, 0 / 0, 1 },
  { 1, 2, 0.0 }, { 1, 2.5, 0 }, { "1", 2, 1 }, { 1, "2", 1 }, { 1, 2, "1" }, { 1, {}, 0 }, { {}, 1, 0 })

show("stacks", function(t)
  table.insert(t, "a"); table.insert(t, 1, "b"); t[#t + 1] = "c"; t[#t] = nil
  return #t, table.remove(t, 1), table.remove(t), #t, table.unpack(t, 1, 2)
end, {}, with {}, with({ __index = says "hole" }, { 1, nil, 3, 4 }), with { __len = says(2) }, with { __newindex = says() })
show("extremes", function(t) return math.min(t[1], t[2], t[3]), math.max(t[1], t[2], t[3]) end,
  { 2, 1, 3 }, { 1, 1.0, 1 }, { 3.5, 2, 1 }, { 1, 2 })
