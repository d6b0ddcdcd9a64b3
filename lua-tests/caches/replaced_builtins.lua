-- A hot call of a library function goes to whatever now has that name.
for _, case in ipairs {
  { _G, "type", "type(1)" }, { _G, "select", "select('#', 1)" }, { _G, "pcall", "pcall(type, 1)" }, { _G, "rawget", "rawget({ 5 }, 1)" },
  { _G, "setmetatable", "#setmetatable({}, nil)" }, { _G, "next", "next({ 5 })" }, { _G, "tostring", "tostring(1)" }, { _G, "assert", "assert(1)" },
  { math, "floor", "math.floor(1.5)" }, { math, "sqrt", "math.sqrt(4)" }, { math, "max", "math.max(1, 2)" }, { math, "abs", "math.abs(-1)" },
  { string, "byte", "('a'):byte()" }, { string, "sub", "('abc'):sub(2, 2)" }, { table, "insert", "table.insert({}, 1)" },
  { coroutine, "resume", "coroutine.resume(coroutine.create(os.time))" }, { coroutine, "yield", "coroutine.wrap(function() return (coroutine.yield(1)) end)()" },
} do
  local library, name = case[1], case[2]
  local site, original = load("return (" .. case[3] .. ")"), library[name]
  for _ = 1, 100 do site() end
  library[name] = function() return "lua" end
  local by_lua = site()
  library[name] = math.type
  local _, by_native = xpcall(site, function() return "error" end)
  library[name] = original
  print(name, by_lua, by_native, site())
end
local function walk(t) local sum = 0 for _, v in pairs(t) do sum = sum + v end for _, v in ipairs(t) do sum = sum + v end return sum end
for _ = 1, 100 do walk({ 1, x = 10 }) end
next = nil
print(walk({ 1, x = 10 }))
pairs, ipairs = ipairs, function() return function(_, last) return not last or nil, 100 end end
print(walk({ 1, x = 10 }))
