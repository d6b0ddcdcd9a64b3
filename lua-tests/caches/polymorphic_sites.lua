-- One site sees the same field in different slots, layouts and types.
local big = {}
for i = 1, 500 do big["key" .. i] = i end
big.len = 6
local subjects = {
  { len = 1 }, { a = 0, len = 2 }, { a = 0, b = 0, len = 3 }, { len = 4, a = 0 }, { 1, 2, len = 5 }, big, {}, "text", io.stdout,
  setmetatable({}, { __index = { len = 7 } }), setmetatable({}, { __index = function() return 8 end }),
}
local function get(subject) return subject.len end
local function bump(subject) subject.len = (subject.len or 0) + 1 end
for width = 1, #subjects do
  local row = {}
  for i = 0, 30 * width - 1 do
    local value = get(subjects[i % width + 1])
    row[i % width + 1] = value == string.len and "method" or tostring(value)
  end
  print(table.concat(row, " "))
end
for _, subject in ipairs(subjects) do
  if type(subject) == "table" then
    for _ = 1, 50 do bump(subject) end
    io.write(subject.len, "/", tostring(subject.a), " ")
  end
end
print(pcall(get, 1)) print(pcall(bump, "text"))
