---@meta ciranda.coro

---A symmetric coroutine.
---@class ciranda.Coro

---@class ciranda.coro
---@field main function Stands for the main program. It may be replaced with any function.
---@field current ciranda.Coro|function Whoever has control in this task.
local coro = {}

---Makes a symmetric coroutine. The first transfer to it calls `f`, which must not return.
---@param f function
---@return ciranda.Coro
function coro.create(f) end

---Hands control and values to `k`. Returns the values with which control comes back.
---@param k ciranda.Coro|function A coroutine, or `coro.main`.
---@param ... any
---@return any ...
function coro.transfer(k, ...) end

return coro
