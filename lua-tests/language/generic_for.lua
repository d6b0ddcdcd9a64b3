-- Generic loops: the state, the control value and any number of variables.
local function steps(limit, at)
  if at < limit then return at + 1, "b", "c" end
end
for a in steps, 2, 0 do print(a) end
for a, b, c, d in steps, 2, 0 do print(a, b, c, d) a = 100 end
local left = { false, 0 }
for value in function() return table.remove(left, 1) end do print("only nil ends it", value) end
for value in setmetatable({}, { __call = function(_, state, last) return not last and state or nil end }), "called" do print(value) end
for key, value in next, { 10, 20, 30 }, 1 do print(key, value) end
for key, value, extra in pairs({ "x" }) do print(key, value, extra) end
for index in ipairs({ 1, false, nil, 4 }) do print(index) end
for index, value in ipairs({}), { "a", "b" }, 0 do print(index, value) end
print(pcall(function() for _ in 5 do end end))
print(pcall(function() for _ in next, 5 do end end))
print(pcall(function() for _ in next, {}, "absent" do end end))
