-- Holds `count` objects of one kind in an array, and prints the bytes that the collector counts for each.

local kind, count = arg[1], math.tointeger(arg[2])

local function wait(value)
  while true do value = coroutine.yield(value) end
end

local kinds = {
  coroutine = {
    label = "suspended coroutine",
    make = function(i)
      local co = coroutine.create(wait)
      assert(coroutine.resume(co, i))
      return co
    end,
  },
  point = {
    label = "`{x=, y=, z=}`",
    make = function(i) return { x = i, y = i + 0.5, z = -i } end,
  },
}

local function bytes_in_use()
  collectgarbage()
  return collectgarbage("count") * 1024
end

local before, objects = bytes_in_use(), {}
for i = 1, count do objects[i] = kinds[kind].make(i) end
print(kinds[kind].label, (bytes_in_use() - before) / #objects)
