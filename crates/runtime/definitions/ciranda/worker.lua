---@meta ciranda.worker

---@class ciranda.worker
---@field count integer How many workers there can be.
local worker = {}

---Runs a copy of `f` with copies of the arguments in another VM.
---@param f function
---@param ... any
---@return ciranda.Task
function worker.spawn(f, ...) end

---Applies `f` to each item, in parallel. The task gives the list of results.
---@generic T
---@param f fun(item: T): any
---@param list T[]
---@return ciranda.Task
function worker.map(f, list) end

return worker
