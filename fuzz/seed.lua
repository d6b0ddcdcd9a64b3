-- Makes the first inputs of each fuzz target, and a dictionary, out of the Lua tests.
-- usage: ciranda seed.lua CORPUS_FOLDER SCRIPT...
local folder = ...
local LONGEST_SEED, LINES_PER_PIECE = 3000, 6

local counts = {}
local function save(target, input)
  if #input > LONGEST_SEED then return end
  counts[target] = (counts[target] or 0) + 1
  local file <close> = assert(io.open(("%s/%s/seed-%d"):format(folder, target, counts[target]), "wb"))
  assert(file:write(input))
end

---@return boolean is_valid
local function save_program(source)
  local main = load(source, "=seed")
  if main then
    save("compile", source)
    save("sandbox", source)
    save("tiers", source)
    save("chunk", string.dump(main, true))
  end
  return main ~= nil
end

for _, path in ipairs { select(2, ...) } do
  local lines = {}
  for line in io.lines(path) do
    if not line:find("^%s*%-%-") then lines[#lines + 1] = line end
  end
  local source = table.concat(lines, "\n")
  save_program(source)
  -- Short programs mutate to more purpose, so each script is also cut between its statements.
  local first = 1
  for last = 1, #lines do
    if last - first + 1 >= LINES_PER_PIECE and save_program(table.concat(lines, "\n", first, last)) then first = last + 1 end
  end
  for literal in source:gmatch('"([^"\n]+)"') do
    if path:find("/patterns/") then save("patterns", literal .. "\nkey = (a 'b' c) 12\n<%1>\n2") end
    if path:find("/format/") or path:find("/pack/") then save("format", literal .. "\n-12\n0x1.8p3\ntext\n1e300") end
  end
end

local words <close> = assert(io.open(folder .. "/lua.dict", "w"))
for word in ([[and break do else elseif end false for function goto if in local nil not or repeat return then true until
  while <close> <const> ... :: // >> << ~= .. 0/0 1e308 1<<62 __index __newindex __call __close __gc __mode __eq __lt __le
  __len __concat __add __unm __pairs __name __tostring __metatable]]):gmatch("%S+") do
  words:write('"', word, '"\n')
end
for _, library in ipairs { "_G", "coroutine", "string", "table", "math", "utf8" } do
  for name in pairs(_G[library]) do words:write('"', library == "_G" and "" or library .. ".", name, '"\n') end
end
