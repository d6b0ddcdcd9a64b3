-- A constant cannot be assigned, and otherwise acts as any local.
local number <const>, text <const> = 42, "text"
local nothing <const> = nil
local list <const> = { number }
list[2] = text
print(number + 1, #text, nothing, (function() return -number, list[2], text:upper() end)())
do local number = 1 number = number + 1 print(number) end
for _, source in ipairs {
  "local x <const> = 1 x = 2", "local x <const> = {} return function() x = 2 end", "local x <close> = nil x = 2",
  "local x <const> = 1 function x() end", "local x <static> = 1", "local a <close>, b <close> = nil, nil",
  "local a, x <const> = 1, 2 a, x = 3, 4",
} do
  print(load(source, "=s"))
end
