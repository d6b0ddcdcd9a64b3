-- The operations of `tables.rs`, written as a program would, so that they take the interpreter's own paths.
local operations, t = {}, {}

local objects = setmetatable({}, { __index = function(all, n) all[n] = { n } return all[n] end })
local makers = {
  Int = function(n) return n end,
  WholeFloat = function(n) return n + 0.0 end,
  Fraction = function(n) return n + 0.5 end,
  Name = function(n) return "k" .. n end,
  Long = function(n) return ("long "):rep(10) .. n end,
  Bool = function(n) return n == 1 end,
  Object = function(n) return objects[n] end,
}

local function describe(key)
  if math.type(key) == "integer" then return "Int", key end
  if math.type(key) == "float" then return "Fraction", math.floor(key) end
  if type(key) == "boolean" then return "Bool", key and 1 or 0 end
  if type(key) == "table" then return "Object", key[1] end
  return #key > 40 and "Long" or "Name", tonumber(key:match("%d+"))
end

-- Values are objects, so that the collector must see each store.
local function box(value) return value and { value } end

-- For each name, one site that reads it and one that writes it, shared by all the tables.
local sites = setmetatable({}, { __index = function(all, n)
  all[n] = load(("return { get = function(t) return t.k%d end, set = function(t, v) t.k%d = v end }"):format(n, n))()
  return all[n]
end })

function operations.construct(source) t = load("return " .. source)() end
function operations.set(kind, n, value) t[makers[kind](n)] = box(value) end
function operations.set_field(n, value) sites[n].set(t, box(value)) end
function operations.length() return #t end
function operations.push(value) table.insert(t, box(value)) end
function operations.pop() table.remove(t) end
function operations.collect() collectgarbage("step") end

function operations.set_range(kind, first, last, value)
  for n = first, last do t[makers[kind](n)] = box(value) end
end

function operations.get(kind, n)
  local key = makers[kind](n)
  local value = t[key]
  assert(value == rawget(t, key) and (kind ~= "Name" or value == sites[n].get(t)))
  return value and value[1]
end

function operations.take_first()
  local key = next(t)
  if key == nil then return "", 0 end
  t[key] = nil
  return describe(key)
end

-- Lists the pairs, and deletes every `period`th on the way.
function operations.traverse(period, by_hand)
  local kinds, numbers, values, count = {}, {}, {}, 0
  local function visit(key, value)
    count = count + 1
    kinds[count], numbers[count] = describe(key)
    values[count] = value[1]
    if count % period == 0 then
      t[key] = nil
      if count == period then collectgarbage() end
    else
      t[key] = value
    end
  end
  if by_hand then
    for key, value in function(_, last) return next(t, last) end do visit(key, value) end
  else
    for key, value in pairs(t) do visit(key, value) end
  end
  return kinds, numbers, values
end

return operations
