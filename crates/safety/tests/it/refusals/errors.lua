local log = {}
local function note(_, problem)
  if tostring(problem):find("not enough memory") then error("not enough memory", 0) end
  log[#log + 1] = tostring(problem)
end
local function closer(name)
  return setmetatable({}, { __close = function(_, problem) error(name .. " after " .. problem, 0) end })
end
note(pcall(function() local t = {} return t.field.missing end))
note(pcall(string.rep))
note(xpcall(error, function(problem) return problem[1] .. " handled" end, { "object" }))
note(xpcall(function() error("traced") end, debug.traceback))
note(pcall(function()
  local _ <close> = closer("outer")
  local _ <close> = closer("inner")
  error("first")
end))
note(pcall(coroutine.wrap(function() for _ in next, { 1 }, nil, closer("loop") do error("inside") end end)))
return table.concat(log, "\n")
