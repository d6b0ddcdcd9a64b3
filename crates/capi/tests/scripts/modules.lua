local show = require("support").show
local library = assert(package.searchpath("probe", package.cpath))
local function without_folders(text) return (text:gsub("/[^%s':]*/", "")) end

local inner, origin = require "probe.inner"
show(inner, origin == library)
show(without_folders(select(2, pcall(require, "probe.absent"))):match "no module.-%.so'")

show(package.loadlib(library, "luaopen_probe")().new == require("probe").new, package.loadlib(library, "*"))
for _, arguments in ipairs { { library, "absent" }, { "./missing.so", "*" }, { "modules.lua", "f" } } do
  local failure, message, stage = package.loadlib(table.unpack(arguments))
  show(failure, without_folders(message), stage)
end

package.cpath = library
show(require "probe-v2".new ~= nil, require "v2-probe".new ~= nil)
show(without_folders(select(2, pcall(require, "other"))))
