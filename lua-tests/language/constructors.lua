-- Table constructors: positions, keys, trailing calls and their order.
local function three() return 1, 2, 3 end
print(#{ three() }, #{ three(), three() }, #{ (three()) }, #{ three(), key = 1 }, #{ 1, 2; 3, }, #{ 1, nil, 3 }, #{ nil }, #{ n = 1 })
local t = { "a", x = 1, "b", ["y z"] = 2, [10] = 3, [2.0 ^ 53] = 4, [true] = 5, x = 6, gone = nil }
print(t[1], t[2], t.x, t["y z"], t[10], t[1 << 53], t[true], t.gone)
print(({ [1] = "keyed", "positional" })[1], ({ "positional", [1] = "keyed" })[1])
for _, n in ipairs { 49, 50, 51, 100, 255, 256, 1000 } do
  local long = load("return {" .. ("7,"):rep(n) .. "...}")("x", "y")
  print(#long, long[n], long[n + 2])
end
print(pcall(function() return { [nil] = 1 } end))
print(pcall(function() return { [0 / 0] = 1 } end))
