---@meta ciranda.process

---@alias ciranda.Stdio "pipe"|"inherit"|"null"|ciranda.Stream

---@class ciranda.SpawnOptions
---@field cwd string?
---@field env table<string, string|false>? Variables to set, or with `false` to remove.
---@field stdin ciranda.Stdio? A pipe by default.
---@field stdout ciranda.Stdio? A pipe by default.
---@field stderr ciranda.Stdio|"stdout"|nil Inherited by default.
---@field group boolean? Whether the child leads a process group, which is killed with it.

---@class ciranda.Child
---@field pid integer
---@field stdin ciranda.Stream?
---@field stdout ciranda.Stream?
---@field stderr ciranda.Stream?
local Child = {}

---Waits for the end, and returns what `os.execute` does.
---@return true? success
---@return "exit"|"signal" how
---@return integer code
function Child:wait() end

---@param signal string|integer|nil A name such as `"TERM"`, or a number. By default `"KILL"`.
---@return true?
---@return string? message
function Child:kill(signal) end

---@class ciranda.process
---@field stdin ciranda.Stream This program's standard input.
local process = {}

---Starts a program. No shell is involved.
---@param arguments string[] The program, then its arguments.
---@param options ciranda.SpawnOptions?
---@return ciranda.Child?
---@return string? message
function process.spawn(arguments, options) end

---A channel that receives `name` when this process gets that signal.
---@param name "TERM"|"HUP"|"QUIT"|"USR1"|"USR2"|"WINCH"
---@return ciranda.Channel?
---@return string? message
function process.signal(name) end

return process
