-- Runs steps of the probe, and prints what they come to in words that show no address.

local support = { new = require("probe").new }

local function text(value)
  local kind = type(value)
  if kind == "string" then
    return #value > 400 and #value .. " bytes, to " .. value:sub(-40) or ("%q"):format(value)
  elseif kind == "table" then
    local fields = {}
    for key, field in next, value do
      fields[#fields + 1] = text(key) .. "=" .. (type(field) == "table" and "table" or text(field))
    end
    table.sort(fields)
    return #fields > 12 and "table" or "{" .. table.concat(fields, ",") .. "}"
  end
  return (kind == "function" or kind == "thread" or kind == "userdata") and kind or tostring(value)
end

function support.show(...)
  local values = table.pack(...)
  for index = 1, values.n do values[index] = text(values[index]) end
  print("-> " .. table.concat(values, " "))
end

--- Takes the steps with the other arguments as the stack.
function support.try(steps, ...)
  print(steps)
  support.show(pcall(support.new(steps), ...))
end

--- As `try`, in a coroutine that is resumed until it ends.
function support.try_yielding(steps, ...)
  print(steps)
  local co = coroutine.create(support.new(steps))
  support.show(coroutine.resume(co, ...))
  while coroutine.status(co) == "suspended" do support.show(coroutine.resume(co, "a", "b")) end
end

--- An object that says when it is closed, and then calls `after`.
function support.closable(name, after)
  return setmetatable({}, { __close = function(_, problem)
    print("closing", name, problem)
    if after then after(name) end
  end })
end

return support
