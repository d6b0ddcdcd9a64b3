-- `__call` receives the object first, through any chain of callable objects.
local function show(...) return select("#", ...), select(-1, ...) end
local callable = setmetatable({}, { __call = show })
print(callable(1, nil, "last"))
print(pcall(callable, "protected"))
local chained = callable
for _ = 1, 10 do chained = setmetatable({}, { __call = chained }) end
print(chained("chain"))
print((function() return chained("tail") end)())
print(setmetatable({}, { __add = callable }) + 1, setmetatable({}, { __call = type })())
print(pcall(setmetatable({}, { __call = 1 })))
print(pcall(coroutine.wrap, callable))
