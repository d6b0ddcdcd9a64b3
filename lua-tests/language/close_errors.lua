-- An error reaches each closing method, and one raised there takes its place.
local function guard(name, raise)
  return setmetatable({}, { __close = function(_, problem)
    print("close", name, problem)
    if raise then error(raise, 0) end
  end })
end
print(pcall(function()
  local a <close> = guard("a")
  local b <close> = guard("b", "second")
  local c <close> = guard("c")
  error("first", 0)
end))
print(pcall(function()
  local a <close> = guard("a")
  local b <close> = guard("b", "on return")
  return "lost"
end))
print(xpcall(function()
  local a <close> = guard("a", "again")
  error("once", 0)
end, function(problem) print("handler", problem) return problem .. "!" end))
print(pcall(function() local plain <close> = {} end))
print(pcall(function() for _ in next, {}, nil, 1 do end end))
print(pcall(function()
  local a <close> = guard("a")
  local b <close> = guard("b")
  getmetatable(b).__close = nil
end))
