-- The largest functions that compile, and the message one step beyond.
local function list(n, item)
  local items = {}
  for i = 1, n do items[i] = item:format(i) end
  return table.concat(items, ", ")
end
local function try(source) print(select(2, load(source, "=s")) or "compiles") end
try("local " .. list(200, "v%d")) try("local " .. list(201, "v%d"))
try("print(" .. list(240, "%d") .. ")") try("print(" .. list(260, "%d") .. ")")
for _, extra in ipairs { 55, 56 } do
  try(("local %s return function() local %s return function() return {%s, %s} end end"):format(list(200, "a%d"), list(extra, "b%d"), list(200, "a%d"), list(extra, "b%d")))
end
for _, nest in ipairs { { "return ", "(", "1", ")" }, { "return ", "{", "", "}" }, { "", "do ", "", "end " }, { "return ", "- ", "1", "" }, { "return ", "2 ^ ", "1", "" } } do
  local function compiles(depth) return load(nest[1] .. nest[2]:rep(depth) .. nest[3] .. nest[4]:rep(depth)) ~= nil end
  print(nest[2], compiles(150), compiles(1000))
end
