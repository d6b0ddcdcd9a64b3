---@meta ciranda.persist

---Saves values, coroutines and tasks as strings, for this process or another.
local persist = {}

---Saves `value` and all that it leads to. Raises an error, with the path to it, for what cannot be saved.
---
---The globals, the libraries, required modules and host functions go by name.
---@param value any
---@param names? table<string, any> More values that go by name.
---@return string bytes
---@nodiscard
function persist.save(value, names) end

---Makes the value of a save again. Its tasks carry on by themselves. Raises an error if the save is damaged.
---@param bytes string
---@param names? table<string, any> The values for the names that `save` was given.
---@return any value
function persist.restore(bytes, names) end

return persist
