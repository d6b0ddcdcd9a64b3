-- `require` searches once, and remembers what the loader gave.
package.path, package.cpath = "./?.lua;./?/init.lua", "./?.so"
local greeting, origin = require("greeting")
print(greeting.arguments, origin, require("greeting") == greeting, select("#", require("greeting")), greetings_loaded)
package.loaded.greeting = nil
print(require("greeting") == greeting, greetings_loaded)
print(pcall(require, "broken")) print(package.loaded.broken)
print(pcall(require, "no.such"))
function package.preload.silent() end
function package.preload.negative() return false end
function package.preload.stores(name) package.loaded[name] = "stored" end
print(require("silent")) print(require("negative")) print(require("stores"))
print(require("string") == string, package.loaded._G == _G, pcall(require))
