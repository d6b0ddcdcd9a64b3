-- A large step after a full collection that ran finalisers is a whole new cycle.
collectgarbage("incremental")
collectgarbage("stop")
setmetatable({}, { __gc = function() print("finalised") end })
collectgarbage()
local weak = setmetatable({ {} }, { __mode = "v" })
print(collectgarbage("step", 20000), weak[1])
