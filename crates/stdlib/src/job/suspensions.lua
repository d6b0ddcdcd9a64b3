-- Calls that suspend each library function at each of its steps, with what each must give.
local function proxy(t)
  return setmetatable({}, {
    __index = function(_, k) return t[k] end,
    __newindex = function(_, k, v) t[k] = v end,
    __len = function() return #t end,
  })
end
local ordered = { __lt = function(a, b) return a[1] < b[1] end, __tostring = function(o) return "o" .. o[1] end }
local function object(n) return setmetatable({ n }, ordered) end
local function shuffled() return { 5, 2, 7, 1, 9, 3, 8, 4, 6 } end
local function pieces(...)
  local list = { ... }
  return function() return table.remove(list, 1) end
end
local adder = setmetatable({}, { __add = function() return "sum" end })
local long = ("a"):rep(40) .. "xaab"

return {
  { "42,44,aa,44", function() return table.concat({ long:find "(a*)a*a-()b" }, ",") end },
  { "aa", function() return long:match "(a*)a*a-b" end },
  { "aa", function() return long:gmatch "(a*)a*a*a-b" () end },
  { "<a><b> <c><d>", function() return (("ab cd"):gsub("%w", "<%0>")) end },
  { "1b cD", function() return (("ab cd"):gsub("%w", proxy { a = 1, d = "D" })) end },
  { "ab! !", function() return (("ab "):gsub("%w*", function(w) return w .. "!" end)) end },
  { "1 o1  o2 %", function() return ("%d %s %3s %%"):format(1, object(1), object(2)) end },
  { "sum", function() return "text" + adder end },
  { "1b2.5", function() return table.concat(proxy { 1, "b", 2.5 }) end },
  { "1-2-3", function() return table.concat({ table.unpack(proxy { 1, 2, 3 }) }, "-") end },
  { "1923", function() local t = { 1, 2, 3 } table.insert(proxy(t), 2, 9) return table.concat(t) end },
  { "123", function() local t = { 1, 2, 3 } return table.remove(proxy(t), 1) .. table.concat(t) end },
  { "1123", function() local t = { 1, 2, 3 } table.move(proxy(t), 1, 3, 2) return table.concat(t) end },
  { "123456789", function() local t = shuffled() table.sort(proxy(t)) return table.concat(t) end },
  { "987654321", function() local t = shuffled() table.sort(t, function(a, b) return a > b end) return table.concat(t) end },
  { "o3 o1", function() return ("%s %s"):format(math.max(object(2), object(3), object(1)), math.min(object(2), object(1))) end },
  { "o4", function() print(object(3)) return tostring(object(4)) end },
  { "42", function() return load(pieces("return ", "4 ", ".. 2"))() end },
  { "ab", function() local s = "" for _, v in ipairs(proxy { "a", "b" }) do s = s .. v end return s end },
  { "x", function() return pairs(setmetatable({}, { __pairs = function() return "x" end })) end },
  { "false", function() return tostring((xpcall(pcall, print, error, "x") and pcall(error))) end },
  { "2000", function() local t = { year = 1999, month = 13, day = 1 } os.time(proxy(t)) return tostring(t.year) end },
  { "module", function()
    package.loaded.m, package.preload.m = nil, function() return "module" end
    return (require "m")
  end },
  { "ab", function()
    local inner = coroutine.create(function()
      local _ <close> = setmetatable({}, { __close = function() end })
      coroutine.yield "a"
    end)
    local _, a = coroutine.resume(inner)
    coroutine.close(inner)
    return a .. coroutine.wrap(function() return "b" end)()
  end },
}
