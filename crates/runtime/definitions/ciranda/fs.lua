---@meta ciranda.fs

---@class ciranda.Stat
---@field kind "file"|"directory"|"link"|"other"
---@field size integer
---@field modified integer? A time such as `os.time` returns.
---@field mtime number? The same, with its fraction of a second.
---@field readonly boolean

---@class ciranda.TempDir
---@field path string
local TempDir = {}

---Removes the directory and all in it.
---@return true?
---@return string? message
function TempDir:close() end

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

---As `stat`, of a link itself.
---@param path string
---@return ciranda.Stat?
---@return string? message
function fs.lstat(path) end

---Replaces a file in one step.
---@param path string
---@param data string
---@return true?
---@return string? message
function fs.replace(path, data) end

---@param path string
---@param mode "r"|"w"|"a"|nil
---@return ciranda.Stream?
---@return string? message
function fs.open(path, mode) end

---Makes a directory and its parents, unless they exist.
---@param path string
---@return true?
---@return string? message
function fs.mkdir(path) end

---@param from string
---@param to string
---@return true?
---@return string? message
function fs.rename(from, to) end

---Copies a file.
---@param from string
---@param to string
---@return true?
---@return string? message
function fs.copy(from, to) end

---@param path string
---@param mode "tree"? Removes a directory that is not empty.
---@return true?
---@return string? message
function fs.remove(path, mode) end

---Makes a hard link.
---@param target string
---@param path string
---@return true?
---@return string? message
function fs.link(target, path) end

---@param target string
---@param path string
---@return true?
---@return string? message
function fs.symlink(target, path) end

---@param path string
---@return string? target
---@return string? message
function fs.readlink(path) end

---A private directory that `<close>` removes.
---@return ciranda.TempDir?
---@return string? message
function fs.tempdir() end

---@return string? path
---@return string? message
function fs.cwd() end

---Changes the current directory of the whole process.
---@param path string
---@return true?
---@return string? message
function fs.chdir(path) end

return fs
