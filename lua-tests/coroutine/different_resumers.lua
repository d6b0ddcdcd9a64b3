-- A yield goes to whoever resumed last, from whatever kind of call.
local numbers = coroutine.wrap(function() for i = 1, math.huge do coroutine.yield(i) end end)
print(numbers(), coroutine.wrap(function() return numbers() end)(), select(2, pcall(numbers)))
print(setmetatable({}, { __index = numbers }).x, setmetatable({}, { __add = numbers }) + 1, setmetatable({}, { __call = numbers })())
print((("ab"):gsub(".", numbers)), setmetatable({}, { __lt = numbers }) < 1, "x" .. setmetatable({}, { __concat = numbers }))
for i, extra in numbers do print(i, extra) if i > 11 then break end end
print(xpcall(error, numbers))
do local _ <close> = setmetatable({}, { __close = numbers }) end
print(numbers())
