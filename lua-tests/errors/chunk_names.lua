-- How a chunk's name is shortened for messages.
local long = ("0123456789"):rep(8)
for _, name in ipairs { "=plain", "@file.lua", "text", "two\nlines", "", "=", "@", "=" .. long, "@" .. long, long, long:sub(1, 44), long:sub(1, 45) } do
  print(select(2, pcall(load("error('x')", name))))
end
print(select(2, pcall(load("error('x')"))))
print(select(2, pcall(load(coroutine.wrap(function() coroutine.yield("error('x')") end)))))
