-- A search for a border changes where the next one starts, so an exit must not go back to before it.
local function with_holes()
  local t = {}
  for i = 1, 11 do t[i] = i end
  local _ = #t
  t[11], t[10], t[5] = nil, nil, nil
  return t
end
local tables = {}
for i = 1, 10000 do tables[i] = with_holes() end
local first = #with_holes()
for i = 1, #tables do
  local border = #tables[i]
  if i == 9900 or border ~= first then print(i, border == first) end
end
