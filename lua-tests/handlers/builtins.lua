-- The interpreter's shortcut for a standard function gives the same as the function itself, which
-- is what `pcall` calls, and leaves its arguments the same.

local class = {}
local makers = {
  function() return nil end,
  function() return 2 end,
  function() return -1 end,
  function() return 4 end,
  function() return -2.5 end,
  function() return 2.0 end,
  function() return "abc" end,
  function() return { 10, 20, 30 } end,
  function() return setmetatable({ 10, 20 }, class) end,
}

local function describe(value)
  if type(value) == "table" then
    return ("{%s %s %s %s %s %s}"):format(getmetatable(value) ~= nil, table.unpack(value, 1, 5))
      :gsub("table: %w+", "table")
  end
  return type(value) == "function" and "function" or tostring(value)
end

local function outcome(ok, ...)
  local results = table.pack(...)
  for i = 1, results.n do results[i] = describe(results[i]) end
  return ok and table.concat(results, " ") or "error"
end

local function check(name, sites, choices, count)
  local outcomes = {}
  for way, call in ipairs { sites[count], sites.builtin } do
    local arguments = {}
    for i = 1, count do arguments[i] = makers[choices[i]]() end
    outcomes[way] = outcome(pcall(call, table.unpack(arguments, 1, count))) .. describe(arguments[1])
  end
  assert(outcomes[1] == outcomes[2], name .. ": " .. outcomes[1] .. " against " .. outcomes[2])
end

local names = [[assert type rawget rawequal rawlen setmetatable getmetatable pairs ipairs math.floor math.ceil
  math.abs math.sqrt math.min math.max string.byte string.sub string.len string.char table.insert table.remove
  table.unpack]]
local takes_three = { ["string.byte"] = true, ["string.sub"] = true, ["table.insert"] = true, ["table.unpack"] = true }

local checked = 0
for name in names:gmatch("%S+") do
  local sites = { builtin = load("return " .. name)() }
  for count, parameters in pairs { [0] = "", "a", "a, b", "a, b, c" } do
    sites[count] = load(("local a, b, c = ... return %s(%s)"):format(name, parameters))
  end
  check(name, sites, {}, 0)
  for a = 1, #makers do
    check(name, sites, { a }, 1)
    for b = 1, #makers do
      check(name, sites, { a, b }, 2)
      for c = 1, takes_three[name] and a >= 7 and #makers or 0 do
        check(name, sites, { a, b, c }, 3)
      end
    end
  end
  checked = checked + 1
end
print(checked)
