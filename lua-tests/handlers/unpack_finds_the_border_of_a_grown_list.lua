local function appended(...)
  local list = { ... }
  list[#list + 1] = "last"
  return list
end
for _ = 1, 2 do
  print(table.unpack(appended(1, 2, 3, 4)))
  print(table.unpack(appended(1, nil, 3, 4)))
  print(table.unpack(appended(1, nil, nil, 4), 2))
  print(table.unpack(appended(1, 2, 3, 4), 4, 7))
  print(table.unpack(appended(1, 2, 3, 4), 6))
  print(table.unpack(setmetatable(appended(1, nil, 3, 4), { __index = function() return "gap" end })))
  print(table.unpack(setmetatable(appended(1, 2, 3, 4), { __len = function() return 2 end })))
end
