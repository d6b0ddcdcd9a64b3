-- A complaint quotes a script's text byte for byte.
local function show(_, message) print((message:gsub("[\128-\255]", function(c) return "<" .. c:byte() .. ">" end))) end
show(pcall(collectgarbage, "caf\xE9"))
show(pcall(os.date, "%\xE9"))
show(load("return", "=chunk", "\xE9"))
show(pcall(string.rep, setmetatable({}, { __name = "\xE9" })))
