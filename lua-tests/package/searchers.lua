-- `package.searchers` and `package.searchpath`.
print(#package.searchers, ("%q"):format(package.config))
print(package.searchpath("greeting", "?.txt;?.lua")) print(package.searchpath("a.b", "?.x;lib/?/?.y")) print(package.searchpath("a.b", "?", ".", "_"))
print(package.searchpath("a.b", "?", ""))
local searchers = package.searchers
for i = #searchers, 1, -1 do searchers[i] = nil end
searchers[1] = function(name) return "no " .. name .. " here" end
searchers[2] = function() end
searchers[3] = function(name) if name == "made" then return function(...) return table.concat({ ... }, "+") end, "data" end end
print(require("made")) print(pcall(require, "other"))
package.searchers = nil
print(pcall(require, "other"))
