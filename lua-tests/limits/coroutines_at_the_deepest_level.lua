-- ciranda only: the reference counts its levels differently
-- What is refused for being nested too deep leaves its coroutine as it was.
local function nested(depth, action, co)
  if depth == 0 then return action(co) end
  local ok, result, message = pcall(nested, depth - 1, action, co)
  return ok and result, ok and message or result
end

for _, name in ipairs { "close", "resume" } do
  local refusals = 0
  for depth = 190, 205 do
    local closings = 0
    local co = coroutine.create(function()
      local _ <close> = setmetatable({}, { __close = function() closings = closings + 1 end })
      pcall(coroutine.yield)
      return "the end"
    end)
    coroutine.resume(co)
    local ok, message = nested(depth, coroutine[name], co)
    if not ok then
      refusals = refusals + 1
      assert(message:find("C stack overflow") and closings == 0, message)
      assert(select(2, coroutine.resume(co)) == "the end")
    end
    assert(coroutine.status(co) == "dead" and closings == 1)
  end
  print(name, refusals > 0 and refusals < 16)
end
