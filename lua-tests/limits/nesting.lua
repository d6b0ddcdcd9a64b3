-- Endless nesting through the library and through metamethods ends in an error.
local function overflows(f, ...) local ok, message = pcall(f, ...) print(ok, message:match("stack overflow") or message) end
local function resume() return assert(coroutine.wrap(resume)()) end
overflows(resume)
local function substitute() return (("x"):gsub(".", substitute)) end
overflows(substitute)
overflows(tostring, setmetatable({}, { __tostring = function(self) return tostring(self) end }))
local loop = {}
setmetatable(loop, { __index = loop, __newindex = loop })
overflows(function() return loop.x end)
overflows(function() loop.x = 1 end)
local chain = { found = "at the end of a long chain" }
for _ = 1, 1000 do chain = setmetatable({}, { __index = chain }) end
print(chain.found)
