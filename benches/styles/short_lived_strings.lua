-- Millions of short strings that die at once: keys, slices, case changes and numbers as text.

local LEVELS = { "debug", "info", "warn", "error" }
local letters, errors, sum = 0, 0, 0

for i = 1, 500000 do
  local level = LEVELS[i % 4 + 1]
  local line = "[" .. level:upper() .. "] user" .. i % 5003 .. " took " .. i % 977 .. "ms"
  local close = line:find("]", 1, true)
  if line:sub(2, close - 1):lower() == "error" then errors = errors + 1 end
  local space = line:find(" ", close + 2, true)
  local user = line:sub(close + 2, space - 1)
  sum = sum + tonumber(line:sub(space + 6, -3))
  letters = letters + #(user:reverse() .. tostring(i))
end
print(string.format("%d %d %d", letters, errors, sum))
