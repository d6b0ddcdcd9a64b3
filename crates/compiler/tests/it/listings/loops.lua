local n = 0
for i = 1, 10 do
  if i == n then goto continue end
  n = n + i
  ::continue::
end
for key, value in pairs(t) do
  if value then break end
end
while n > 0 do
  if n % 2 == 0 then
    n = n - 1
  end
end
repeat local last = n until last
