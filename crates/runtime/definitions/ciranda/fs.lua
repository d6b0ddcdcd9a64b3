---@meta ciranda.fs

---@class ciranda.Stat
---@field kind "file"|"directory"|"other"
---@field size integer
---@field modified integer? A time such as `os.time` returns.
---@field readonly boolean

---@class ciranda.fs
local fs = {}

---@param path string
---@return string? contents
---@return string? message
function fs.read(path) end

---@param path string
---@param data string
---@param mode "w"|"a"|nil `"a"` appends.
---@return true?
---@return string? message
function fs.write(path, data, mode) end

---The names in a directory, sorted.
---@param path string
---@return string[]? names
---@return string? message
function fs.list(path) end

---@param path string
---@return ciranda.Stat?
---@return string? message
function fs.stat(path) end

return fs
