-- A counting loop is hot with ordinary bounds, and then meets others. Each case starts with fresh code.
local source = [[
return function(first, last, step)
  local count, final = 0, nil
  for index = first, last, step do
    count, final = count + 1, index
    if count == 5 then break end
  end
  return count, final
end
]]
local max, min = math.maxinteger, math.mininteger
for _, usual in ipairs { { 1, 3, 1 }, { 3, 0.5, -2 }, { 0.5, 2.0, 1.0 } } do
  for _, odd in ipairs {
    { 1, 0, 1 }, { 3, 1, -1 }, { 1, 3, 0 }, { 1, 2.5, 1 }, { -1, -2.5, -1 }, { 1, 1 / 0, 1 }, { 1, -1 / 0, -1 }, { 1, 0 / 0, 1 }, { 1, 2, 0.5 },
    { min, max, max }, { max, min, min }, { 0, min, min }, { max - 1, 2^63, 1 }, { min + 1, -2^63, -1 }, { 1.0, 0.0, -0.5 }, { 1, {}, 1 },
  } do
    local f = load(source, "=case")()
    for _ = 1, 700 do f(usual[1], usual[2], usual[3]) end
    print(pcall(f, odd[1], odd[2], odd[3]))
  end
end
