-- Every metamethod can yield, and its instruction finishes with the value that comes back.
local mt = {}
for event in ("add sub mul div mod pow idiv band bor bxor shl shr concat unm bnot len eq lt le index newindex call close"):gmatch("%a+") do
  mt["__" .. event] = function() return coroutine.yield(event) end
end
local function run(source, reply)
  local events = {}
  local co = coroutine.create(load("local a, b = ... local kept = 'kept' " .. source))
  local results = table.pack(coroutine.resume(co, setmetatable({}, mt), setmetatable({}, mt)))
  while coroutine.status(co) == "suspended" do
    events[#events + 1] = results[2]
    results = table.pack(coroutine.resume(co, reply, "extra"))
  end
  print(table.concat(events, " "), table.unpack(results, 1, results.n))
end
run("return a + 1, 2 - a, a * b, a / 2.5, a % b, 2 ^ a, a // 3, kept", 7)
run("return a & 1, 1 | a, a ~ b, a << 1, 1 >> a, -a, ~a, #a, kept", 7)
run("return 'x' .. a .. 'y' .. b .. 'z' .. 1, kept", "R")
for _, reply in ipairs { 0, false } do
  run("return a == b, a ~= b, a < b, a >= 1, 1 < a, kept", reply)
  run("if a < b then return 'yes' elseif not (a <= 2) then return 'no' end", reply)
end
run("a.x, a[1] = 1, 2 return a.x, a[1], a[b], kept, a()", 7)
run("return a:method(), kept", type)
run("local _ENV = a x = y return kept", 7)
run("local x <close> = a local y <close> = b return kept, select('#', ...)", 7)
run("do local x <close> = a end for _ in next, { 1 }, nil, b do break end return kept", 7)
run("return pcall(function() local x <close> = a local y <close> = b error('pending', 0) end)", 7)
