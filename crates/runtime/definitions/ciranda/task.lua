---@meta ciranda.task

---@class ciranda.Task
local Task = {}

---Waits for the task. Returns its results or raises its error.
---@return any ...
function Task:await() end

---Asks the task to end. Its `__close` handlers run.
---@return boolean was_unfinished
function Task:cancel() end

---@return "lazy"|"pending"|"done"|"failed"|"cancelled"
function Task:status() end

---Where a failed task raised its error.
---@return string?
function Task:traceback() end

---@class ciranda.Scope
local Scope = {}

---Starts a task that the scope waits for.
---@param f function
---@param ... any
---@return ciranda.Task
function Scope:spawn(f, ...) end

---@class ciranda.Channel
---@operator len: integer
local Channel = {}

---Waits for room, then queues the value. A closed channel raises an error.
---@param value any Anything but nil.
function Channel:send(value) end

---Waits for a value.
---@return any value Nil once the channel is closed and empty.
---@return "closed"? reason
function Channel:recv() end

---Ends sending. Queued values can still be received.
function Channel:close() end

---@class ciranda.Guard
local Guard = {}

---Releases the mutex, as `<close>` does.
function Guard:unlock() end

---@class ciranda.Mutex
local Mutex = {}

---Waits for the mutex.
---@return ciranda.Guard
function Mutex:lock() end

---Takes the mutex if it is free.
---@return ciranda.Guard?
function Mutex:try_lock() end

---@return boolean
function Mutex:is_locked() end

---A channel receives, and a pair of a channel and a value sends.
---@class ciranda.Cases
---@field [integer] ciranda.Channel|[ciranda.Channel, any]
---@field timeout number? Seconds after which to give up.

---@class ciranda.task
local task = {}

---Queues `f(...)` as a task.
---@param f function
---@param ... any
---@return ciranda.Task
function task.spawn(f, ...) end

---Makes a task that starts when it is first awaited.
---@param f function
---@param ... any
---@return ciranda.Task
function task.lazy(f, ...) end

---Lets every task that is ready run first.
function task.yield() end

---@param seconds number
function task.sleep(seconds) end

---Seconds on a monotonic clock.
---@return number
function task.now() end

---Lists the tasks, with the line at which each waits.
---@return string
function task.dump() end

---Waits for all and lists the first result of each. A failure cancels the rest and is raised.
---@param list (ciranda.Task|function)[]
---@return any[]
function task.all(list) end

---Gives the results, or the error, of the first to end, and cancels the rest.
---@param list (ciranda.Task|function)[]
---@return any ...
function task.race(list) end

---Gives the results of `f(...)`, or cancels it and returns `nil, "timeout"`.
---@param seconds number
---@param f ciranda.Task|function
---@param ... any
---@return any ...
function task.timeout(seconds, f, ...) end

---Runs `body` and waits for every task of its scope. A failure cancels the rest and is raised.
---@param body fun(scope: ciranda.Scope, ...: any): ...: any
---@param ... any
---@return any ...
function task.scope(body, ...) end

---@param capacity number? 0 by default; `math.huge` for no bound.
---@return ciranda.Channel
function task.channel(capacity) end

---Does the first case that is possible.
---@param cases ciranda.Cases
---@return integer? index Nil on a timeout.
---@return any value What was received, or `"timeout"`.
---@return "closed"? reason
function task.select(cases) end

---@return ciranda.Mutex
function task.mutex() end

return task
