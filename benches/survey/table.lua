-- The survey's cases for `table`, on plain lists and on proxies.
local case = ...

local function list(length, item)
  local items = {}
  for i = 1, length do items[i] = item(i * 7919 % 10007) end
  return items
end

local function number(n) return n end
local function word(n) return "word" .. n end

local KINDS = {
  list = function(items) return items end,
  object = function(items) return setmetatable(items, { __index = {} }) end,
  proxy = function(items)
    return setmetatable({}, {
      __index = function(_, i) return items[i] end,
      __newindex = function(_, i, value) items[i] = value end,
      __len = function() return #items end,
    })
  end,
  ["proxy by tables"] = function(items)
    return setmetatable({}, { __index = items, __newindex = items, __len = function() return #items end })
  end,
}

for _, length in ipairs { 4, 1000 } do
  for kind, wrap in pairs(KINDS) do
    local function on(name, item, action)
      case(("table.%s, %s of %d"):format(name, kind, length), function()
        local original = list(length, item)
        local t = wrap(list(length, item))
        return function() action(t, original) end
      end)
    end
    on("concat of words", word, function(t) table.concat(t, ", ") end)
    on("concat of numbers", number, function(t) table.concat(t, ", ") end)
    on("insert and remove at the end", number, function(t) table.insert(t, 1) table.remove(t) end)
    on("insert and remove at the start", number, function(t) table.insert(t, 1, 1) table.remove(t, 1) end)
    on("move to a new table", number, function(t) table.move(t, 1, length, 1, {}) end)
    on("move within", number, function(t) table.move(t, 1, length - 1, 2) end)
    on("unpack", number, function(t) table.unpack(t) end)
    on("sort", number, function(t, original) table.sort(table.move(original, 1, length, 1, t)) end)
    on("sort by a function", number, function(t, original)
      table.sort(table.move(original, 1, length, 1, t), function(a, b) return a > b end)
    end)
  end

  local ordered = { __lt = function(a, b) return a[1] < b[1] end }
  for name, item in pairs {
    words = word,
    ["long strings"] = function(n) return ("x"):rep(300) .. n end,
    ["mixed numbers"] = function(n) return n % 2 == 0 and n or n + 0.5 end,
    ["objects with __lt"] = function(n) return setmetatable({ n }, ordered) end,
  } do
    case(("table.sort of %d %s"):format(length, name), function()
      local original = list(length, item)
      return function() table.sort(table.move(original, 1, length, 1, {})) end
    end)
  end
  case(("table.sort of %d by a library function"):format(length), function()
    local original = list(length, number)
    return function() table.sort(table.move(original, 1, length, 1, {}), math.ult) end
  end)
  case("table.pack of " .. length, function()
    local original = list(length, number)
    return function() table.pack(table.unpack(original)) end
  end)
  case("table.unpack with holes of " .. length, function()
    local sparse = { [length] = 1 }
    return function() table.unpack(sparse, 1, length) end
  end)
end
