-- A hot site that adds a field respects a `__newindex` that appears later.
local mt = {}
local function build(meta) local o = setmetatable({}, meta) o.a = 1 o.b = 2 o.c = 3 return o end
local function after(change, meta)
  local o = build(meta)
  for _ = 1, 100 do assert(rawget(build(meta), "b") == rawget(o, "b")) end
  print(change, rawget(o, "a"), rawget(o, "b"), rawget(o, "c"))
end
after("no metatable", nil)
after("empty metatable", mt)
mt.__newindex = function(t, k, v) rawset(t, k, v * 10) end after("function", mt)
mt.__newindex = {} after("table", mt)
mt.__newindex = nil after("removed", mt)
rawset(mt, "__newindex", function(t, k, v) if k ~= "b" then rawset(t, k, v) end end) after("back by rawset", mt)
local function make(a, b) return { a = a, b = b } end
for _ = 1, 100 do make(1, 2) end
print(next(make(nil, 2))) print(next(make(1, nil))) print(next(make()))
